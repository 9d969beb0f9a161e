from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import groups
from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.terminal import out, print_json, say, table, text, warn
from deltaknn_cli.core.settings import MethodSettings, Runtime
from deltaknn_cli.reports import verdict_words as words
from deltaknn_cli.reports.formats import interval, number
from deltaknn_cli.reports.screener_records import screener_record
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.screening.repository import why_not_shareable
from deltaknn_cli.workflows.screening.screener import Screener


def fit(
    name: Annotated[
        str | None, Argument(help="What to call it. Default: screener-1, screener-2 and so on.")
    ] = None,
    *,
    methods: Annotated[
        str,
        Option(
            metavar="A,B",
            help="Its members. Default: those of delta-knn, probe, ngram, lr and timing that "
            "can run.",
            show_default=False,
        ),
    ] = "",
    sensitivity: Annotated[
        float | None,
        Option(metavar="SHARE", help="Set the threshold to find this share of the patients."),
    ] = None,
    shareable: Annotated[
        bool, Option("--shareable", help="Keep only what remembers nobody, so it can be exported.")
    ] = False,
    target: Annotated[
        str | None,
        Option(metavar="FACT", help="Predict this number, such as mmse.", callback=o.not_blank),
    ] = None,
    seed: Annotated[int, Option(help="Draws the record's folds.", min=0, max=2**32 - 1)] = 0,
    replace: Annotated[
        bool, Option("--replace", help="Take the place of a screener of the same name.")
    ] = False,
    dry_run: o.CountCalls = False,
    settings: Annotated[MethodSettings, ("k", "shots", "order", "anchors", "anchor_by")],
    choices: groups.ModelChoices,
    runtime: Runtime,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Make a screener of your own, which nothing ever replaces. `classify` then applies it.

    Example: deltaknn fit clinic-2027 --sensitivity 0.9
    """
    from deltaknn_cli.studies.screeners import fitting

    options = fitting.FitOptions(
        name, o.listed(methods), sensitivity, shareable, target, seed, replace, settings, choices
    )
    with o.working_on(db, dataset, runtime) as opened, o.resumable():
        result = (fitting.cost if dry_run else fitting.fit)(opened, options)
    if isinstance(result, Screener):
        print_json({"screener": screener_record(result)}) if as_json else _show(result, opened)
    elif as_json:
        print_json({"dry_run": True, **asdict(result)})
    else:
        say(
            f"{', '.join(result.members)} on {result.texts:,} texts: "
            f"{result.calls_to_compute:,} model calls to come; {result.calls_reused:,} are reused."
        )


def show_record(screener: Screener) -> None:
    if warning := words.chance_warning(screener):
        say(warning, "bold red")
    out.print(text(words.record_of(screener)))
    warn(words.confounder_warnings(screener))


def _show(screener: Screener, opened: OpenDataset) -> None:
    from deltaknn_cli.studies.statistics.metrics import TITLES

    record = screener.record
    show_record(screener)
    say()
    shown = ("rmse", "mae") if screener.method.target else ("sensitivity", "specificity", "auc")
    whose = f" for {screener.task.positive}" if len(screener.task.labels) > 2 else ""
    titles = TITLES | {name: TITLES[name] + whose for name in ("sensitivity", "specificity")}
    figures = ((titles[name], *record.figures[name]) for name in shown)
    rows = ((title, number(value), interval(low, high)) for title, value, low, high in figures)
    out.print(table(["On unseen people", ">Result", "95% interval"], rows), "")
    metric = "rmse" if screener.method.target else "auc"
    whole, title = record.figures[metric].value, TITLES[metric]
    members = (
        (
            name,
            f"{screener.blend.says[name]:.0%}",
            number(own.alone),
            "" if own.without is None else number(whole - own.without, signed=True),
        )
        for name, own in record.members.items()
    )
    out.print(table(["Member", ">Say", f">{title} alone", f">{title} added"], members), "")
    if screener.method.sensitivity:
        say(
            f"Aiming to find {screener.method.sensitivity:.0%}, it gives "
            f"{screener.task.positive} from a probability of {number(screener.threshold)}."
        )
    if screener.shareable:
        say(
            f"It can be exported: it tells its own people from strangers with an AUC of "
            f"{number(screener.memory)}, where 0.5 is a guess."
        )
    elif screener.memory is not None:
        warn([f"It cannot be exported: {why_not_shareable(screener)}."])
    say(
        f"Fitted {screener.name}, with the fingerprint {screener.fingerprint}. "
        f"`{opened.command('classify')}` now applies it.",
        "bold",
    )


COMMANDS: o.Commands = {"fit": fit}
