"""Make one model from all of a cohort's rows, and save it for `survlab predict`.

    survlab fit data=file data.path=cohort.csv data.time=days data.event=died save=model.survlab
    survlab fit data=file data.path=cohort.xlsx data.start=surgery data.end=last_seen \\
        data.event=status data.event_value=dead 'data.drop=[notes]' model=cox save=cox.survlab

The model is `auto` unless you name another. Once saved, it is cross-validated for a page in
<out>/report/; explain=false skips that. The settings are those of `survlab train`, and
docs/your-data.md explains those under `data.`. model=cox also prints its hazard ratios;
docs/regression.md has its interactions, splines and equation. model=aft and model=flexible are in
docs/parametric.md.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from survlab.cli.options import exit_on_help, unquoted
from survlab.disk import check_writable
from survlab.errors import SurvlabError
from survlab.terminal import wrapped

_CONFIG_FLAGS = ("--config-dir", "-cd")


def run(arguments: Sequence[str]) -> None:
    exit_on_help(arguments, __doc__, ["data", "model", "encoder", "interp", "screen"])
    overrides, options = _split(arguments)
    if not options.get("save"):
        raise SurvlabError("save needs a value: add save=model.survlab")
    from survlab.data.description import terminal_summary
    from survlab.jobs.configs import compose_job
    from survlab.jobs.fitting import build_fit_job, fit_to_all_rows
    from survlab.jobs.overrides import with_quotes
    from survlab.predictor.archive import check_save_path
    from survlab.report.ratio_tables import terminal_ratios
    from survlab.training.job import forget_data, load_cohort

    config = compose_job(["model=auto", *map(with_quotes, overrides)], options.get("folder"))
    job, save = build_fit_job(config), Path(options["save"]).expanduser()
    if not config.is_overridden("data"):
        raise SurvlabError("Name the data, as in data=file data.path=cohort.csv.")
    if config.is_overridden("interp") and len(job.interpolators) > 1:
        raise SurvlabError("A saved model has one interpolator: name one, or none.")
    job.model.check_savable()
    check_save_path(save, [path] if (path := getattr(job.source, "path", None)) else [])
    out = Path(str(config.values["out"])).expanduser()
    if job.explain:
        check_writable(out / "report", f"out={out}")
    forget_data()
    cohort = load_cohort(job.source, job.split_by)
    print(terminal_summary(cohort), end="\n\n", flush=True)
    predictor = fit_to_all_rows(config, job, cohort)
    predictor.save(save)
    if effects := predictor.about["effects"]:
        print(terminal_ratios(effects), end="\n\n")
    if note := predictor.about["note"]:
        print(wrapped(f"{note}."))
    end = f"{predictor.follow_up:g}" + (" after the landmark" if cohort.origin.landmark else "")
    print(
        f"model={predictor.name} is saved in {save}, for times up to {end}.",
        flush=True,
    )
    if job.explain:
        from survlab.cli.check import check_and_report

        check_and_report(
            job,
            predictor,
            cohort,
            out / "report" / f"fit_{save.stem}",
            shlex.join(["survlab", "fit", *arguments]),
        )


def _split(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Hydra's overrides, and this command's own `save` and config `folder`."""
    overrides, options, rest = [], {}, iter(arguments)
    for argument in rest:
        name, _, value = argument.partition("=")
        if name == "save":
            options["save"] = unquoted(value)
        elif name in _CONFIG_FLAGS:
            options["folder"] = value or next(rest, ".")
        else:
            overrides.append(argument)
    return overrides, options
