"""`Savable` objects to JSON and back. Arrays are set aside, and the JSON has their numbers."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from survlab.arrays import as_tensor, is_tensor
from survlab.errors import SurvlabError
from survlab.savable import Savable
from survlab.saving.tags import find_tagged, tag_of

Construct = Callable[[str, dict[str, Any]], Any]  # an object, from its tag and its attributes


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON in which every object says what it stands for. Arrays are appended to `arrays`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [flatten(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"dict": [flatten([*pair], arrays) for pair in value.items()]}
    if is_tensor(value):
        return {"tensor": flatten(value.detach().cpu().numpy(), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"array": len(arrays) - 1, "type": value.dtype.str, "shape": value.shape}
    if isinstance(value, Savable):
        value = value.for_saving()
        names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
        state = {n: flatten(getattr(value, n), arrays) for n in names if not n.startswith("_")}
        return {"class": tag_of(type(value)), "state": state}
    raise SurvlabError(
        f"This model holds a {type(value).__name__}, which cannot be saved: a saved model has only "
        "numbers, text, arrays and Savable objects. See 'Saving' in docs/extending.md."
    )


def construct(tag: str, state: dict[str, Any]) -> Any:
    """Only a `Savable` class is made, and it is given data alone."""
    kind = find_tagged(tag)
    if not (isinstance(kind, type) and issubclass(kind, Savable)):
        raise ValueError("not a class that is saved")
    if is_dataclass(kind):
        return kind(**state)
    instance: Savable = object.__new__(kind)
    vars(instance).update(state)
    return instance


def rebuild(
    content: Any, array_bytes: Callable[[int], bytearray], make: Construct = construct
) -> Any:
    """What `flatten` was given. `array_bytes` gives the content of each numbered array."""

    def visit(value: Any) -> Any:
        match value:
            case list():
                return [visit(item) for item in value]
            case {"tuple": items}:
                return tuple(visit(items))
            case {"dict": pairs}:
                return dict(visit(pairs))
            case {"tensor": array}:
                return as_tensor(visit(array))
            case {"array": int(number), "type": str(dtype), "shape": shape} if (
                np.dtype(dtype).kind in "biuf"
            ):
                return np.frombuffer(array_bytes(number), dtype).reshape(shape)
            case {"class": str(tag), "state": dict(state)}:
                return make(tag, {name: visit(item) for name, item in state.items()})
            case dict():
                raise ValueError("an object of no known kind")
        return value

    return visit(content)
