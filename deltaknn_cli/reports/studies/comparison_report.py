"""What `compare` gives: each measure by group, with effect sizes, and a forest plot."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from deltaknn_cli.core.errors import listed
from deltaknn_cli.reports.blocks import Block, Heading, Paragraph, Plot, Table, WithInterval
from deltaknn_cli.reports.formatting import amount, number, p_value
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.reports.subset_reports import subset_blocks, subset_record, subset_sentence
from deltaknn_cli.studies.comparison import Comparison, Contrast, GroupSummary

if TYPE_CHECKING:
    from deltaknn_cli.reports.charts.canvas import Chart

UNTESTED = dict.fromkeys(("effect", "interval", "p_value", "q_value"))
LARGEST_SHOWN = 8
NOTE = (
    "Mean (SD). The effect is the difference in standard deviations, with its 95% interval. q is "
    "the p-value after correcting for the number of tests, and * marks one under 0.05."
)


@dataclass(frozen=True)
class ComparisonReport:
    comparison: Comparison
    full: bool = True

    @property
    def title(self) -> str:
        return f"Group differences: {self.comparison.task.name}"

    @property
    def warnings(self) -> Sequence[str]:
        return self.comparison.warnings

    def record(self) -> Record:
        comparison, measures = self.comparison, {}
        for name in dict.fromkeys(contrast.measure for contrast in comparison.contrasts):
            by_label = {
                contrast.label: asdict(contrast.found) | {"q_value": contrast.q_value}
                for contrast in comparison.contrasts
                if contrast.measure == name
            }
            groups = {label: s._asdict() for label, s in comparison.summaries[name].items()}
            first = by_label.get(comparison.cases[0], UNTESTED)
            measures[name] = first | {"groups": groups, "contrasts": by_label}
        return {
            "group": comparison.cases[0],
            "against": comparison.task.control,
            "adjusted_for": comparison.adjusted_for,
            "tests": len(comparison.contrasts),
            "measures": measures,
            "untested": [name for name in comparison.measures if name not in measures],
            "subset": subset_record(comparison.subset),
            "warnings": comparison.warnings,
            "methods_paragraph": _methods(comparison),
        }

    def rows(self) -> CsvRows:
        rows: CsvRows = []
        for contrast in self.comparison.contrasts:
            found, summaries = contrast.found, self.comparison.summaries[contrast.measure]
            ours, theirs = summaries[contrast.label], summaries[self.comparison.task.control]
            rows.append(
                {"measure": contrast.measure, "group": contrast.label, **ours._asdict()}
                | {f"control_{name}": value for name, value in theirs._asdict().items()}
                | {"difference": found.difference, "effect": found.effect}
                | dict(zip(("effect_low", "effect_high"), found.interval, strict=True))
                | {"p_value": found.p_value, "q_value": contrast.q_value}
            )
        return rows

    def screen(self) -> Iterator[Block]:
        yield from (*subset_blocks(self.comparison.subset), *self.tables())
        if not self.full:
            yield Paragraph("--full shows every measure, and --report draws them.", "quiet")

    def page(self) -> Iterator[Block]:
        yield from subset_blocks(self.comparison.subset)
        yield Plot(self.figures()["forest"])
        yield from ComparisonReport(self.comparison).tables()
        yield from (Heading("Methods"), Paragraph(_methods(self.comparison)))

    def figures(self) -> dict[str, "Chart"]:
        from deltaknn_cli.reports.charts.forest import forest_plot

        return {"forest": forest_plot(self.comparison, self.rows())}

    def tables(self) -> Iterator[Block]:
        comparison, control = self.comparison, self.comparison.task.control
        facts = comparison.adjusted_for
        for label in comparison.cases:
            if not (tested := [c for c in comparison.contrasts if c.label == label]):
                yield Paragraph(f"Too few people are labelled {label} to compare them.")
                continue
            differing = sum(contrast.differs for contrast in tested)
            cases, controls = max(contrast.found.people for contrast in tested)
            title = (
                f"{cases} {label} against {controls} {control}"
                + f", adjusted for {listed(facts)}" * bool(facts)
                + f": {differing or 'none'} of {len(tested)} measures differ{'s' * (differing < 2)}"
            )
            if not self.full:
                tested = sorted(tested, key=lambda c: c.found.p_value)[
                    : max(differing, LARGEST_SHOWN)
                ]
            headers = ["Measure", f">{label}", f">{control}", ">Effect", ">q"]
            yield Table(
                title, headers, list(map(self._row, tested)), NOTE * (label == comparison.cases[-1])
            )

    def _row(self, contrast: Contrast) -> list[str | WithInterval]:
        summaries, found = self.comparison.summaries[contrast.measure], contrast.found
        low, high = (number(end, 1) for end in found.interval)
        return [
            self.comparison.measures[contrast.measure].title,
            *(_summary(summaries[n]) for n in (contrast.label, self.comparison.task.control)),
            f"{number(found.effect, 1, signed=True)} ({low}, {high})",
            p_value(contrast.q_value) + ("*" if contrast.differs else " "),
        ]


def _summary(summary: GroupSummary) -> str:
    return f"{amount(summary.mean)} ({amount(summary.sd or 0)})"


def _methods(comparison: Comparison) -> str:
    facts = listed(comparison.adjusted_for)
    test = (
        f"a linear model that also held {facts}. Effect sizes are the adjusted difference in "
        "residual standard deviations, with Hedges' correction"
        if facts
        else "Student's t test. Effect sizes are Hedges' g"
    )
    return " ".join(
        [
            *subset_sentence(comparison.subset),
            "Each person counted once, by the mean of their visits. We compared each group with "
            f"the group {comparison.task.control} on each measure by {test}, and their 95% "
            "intervals are from the noncentral t distribution. Where half the people had one "
            "value, we took the larger of that p-value and one from 20,000 permutations. We "
            "controlled the false discovery "
            f"rate over all {len(comparison.contrasts)} tests at 5% (Benjamini and Hochberg).",
        ]
    )
