"""A W&B workspace for survlab's runs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from survlab.curves.interpolators import BUILT_IN
from survlab.errors import SurvlabError
from survlab.metrics import METRICS
from survlab.metrics.keys import cause_keys
from survlab.results.tracking.session import default_project, is_logged_in, start_wandb

AXES = ("anchors", "censored_share")


def create_dashboard(
    entity: str, project: str, only: Mapping[str, Sequence[str]], causes: Sequence[str] = ()
) -> str:
    """Save `build_workspace` on the server, over a view of its name, and give its address."""
    if not is_logged_in():
        raise SurvlabError("A dashboard lives on the W&B server. Run `wandb login` first.")
    try:
        wandb = start_wandb()
        entity = entity or wandb.setup().settings.entity or wandb.Api().default_entity
        workspace = build_workspace(entity, project or default_project(), only, causes)
        if saved := _find_saved(workspace):
            saved.sections, saved.settings = workspace.sections, workspace.settings
            saved.runset_settings = workspace.runset_settings
        return str((saved or workspace).save().url)
    except Exception as error:  # wandb raises many kinds for a refusal or a lost connection
        raise SurvlabError(f"W&B did not save the dashboard: {error}") from error


def _view_name(only: Mapping[str, Sequence[str]]) -> str:
    """Like "survlab; dataset: aids, gbsg2", so that each choice of runs has a view of its own."""
    shown = [f"{field}: {', '.join(sorted(set(names)))}" for field, names in only.items()]
    # wandb-workspaces takes any symbol, such as + or =, for an emoji and refuses the name.
    return re.sub(r"[^\w .,:;-]", "_", "; ".join(["survlab", *shown]))


def _find_saved(workspace: Any) -> Any:
    """The view on the server that has the name of `workspace`, or None."""
    wandb = start_wandb()
    path = f"{workspace.entity}/{workspace.project}"
    # wandb has no call that lists saved views, but a report is a view of another type.
    views = wandb.Api().reports(path)
    views.variables["viewType"] = "project-view"
    view = next((view for view in views if view.display_name == workspace.name), None)
    if view is None:
        return None
    key = view.name.removeprefix("nw-").removesuffix("-v")
    return workspace.from_url(f"{wandb.setup().settings.app_url}/{quote(path)}?nw={key}")


def build_workspace(
    entity: str, project: str, only: Mapping[str, Sequence[str]], causes: Sequence[str] = ()
) -> Any:
    """A section per metric and axis, with a panel per interpolator and one for all of them.

    A run is one point. Grouping makes a line per sweep, dataset and model, so that sweeps with
    different settings are not averaged. `only` maps config fields to the values to show. With
    competing risks a metric is the mean over the causes, and each of `causes` has its own too.
    """
    start_wandb()
    import wandb_workspaces.reports.v2 as reports
    import wandb_workspaces.workspaces as workspaces
    from wandb_workspaces.expr import And

    def section(metric: str, axis: str) -> Any:
        choices = {"all interpolators": BUILT_IN} | {name: (name,) for name in BUILT_IN}
        panels = [
            reports.LinePlot(
                title=f"{metric}, {title}",
                x=axis,
                y=[f"test/{interp}/{metric}" for interp in interps],
                title_x=axis,
                title_y=f"test {metric}",
            )
            for title, interps in choices.items()
        ]
        return workspaces.Section(
            name=f"{metric} by {axis}", panels=[*panels], is_open=metric == "ibs"
        )

    of_causes = [name for name in METRICS if "causes" not in METRICS[name].excludes]
    metrics = [*METRICS, *(f"{name}/{key}" for key in cause_keys(causes) for name in of_causes)]
    losses = [reports.LinePlot(title=key, x="epoch", y=[key]) for key in ("loss/train", "loss/val")]
    filters = [workspaces.Config(field).isin(list(names)) for field, names in only.items()]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=_view_name({**only, "causes": causes} if causes else only),
        sections=[
            *(section(metric, axis) for axis in AXES for metric in metrics),
            workspaces.Section(name="training", panels=[*losses]),
        ],
        settings=workspaces.WorkspaceSettings(max_runs=100),
        runset_settings=workspaces.RunsetSettings(
            groupby=[workspaces.Metric("Group"), *map(workspaces.Config, ("dataset", "model"))],
            filters=And(*filters) if filters else "",
        ),
    )
