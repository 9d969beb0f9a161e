"""Reasons not to take an evaluation's figures at face value. Every method is checked."""

from collections.abc import Iterator, Mapping

from deltaknn_cli.core.errors import listed
from deltaknn_cli.methods.catalogue import FACT
from deltaknn_cli.studies.evaluation.results import FLOOR, Evaluation
from deltaknn_cli.studies.review.demographics import GainOverDemographics
from deltaknn_cli.studies.statistics.metrics import CHANCE, TITLES, Scores


def of_results(evaluation: Evaluation, added: GainOverDemographics | None) -> Iterator[str]:
    if not evaluation.settings.target and len(set(evaluation.truth)) < 2:
        yield "The evaluated texts all have one label, so nothing shows how well they are ranked."
        return
    versus_chance = {name: against_chance(evaluation, name) for name in evaluation.of_speech}
    floor = "the mean" if evaluation.settings.target else "chance"
    if level := [name for name, verdict in versus_chance.items() if verdict == 0]:
        yield f"No better than {floor}, within the noise: {_scored(evaluation, level)}."
    if worse := [name for name, verdict in versus_chance.items() if verdict < 0]:
        yield f"Worse than {floor}: {_scored(evaluation, worse)}."
    if not evaluation.settings.target:
        yield from _of_missed_labels(
            evaluation, [n for n, verdict in versus_chance.items() if verdict > 0]
        )
    rivals = {"demographics": added.alone} if added else {}
    rivals |= {
        name: result.scores
        for name, result in evaluation.methods.items()
        if name not in (*versus_chance, FLOOR)
    }
    yield from _of_rivals(evaluation, rivals, versus_chance)


def against_chance(evaluation: Evaluation, name: str) -> int:
    """1 if the method is better than chance beyond the noise, -1 if worse, and otherwise 0."""
    scores, outcome = evaluation.methods[name].scores, evaluation.outcome
    if outcome.target:
        return outcome.advantage(scores.less(evaluation.methods[FLOOR].scores)["rmse"])
    return (scores.estimates["auc"].low > CHANCE) - (scores.estimates["auc"].high < CHANCE)


def _of_missed_labels(evaluation: Evaluation, names: list[str]) -> Iterator[str]:
    misses = []
    for name in names:
        sensitivities = evaluation.methods[name].of_predictions.sensitivities.items()
        if poor := [
            f"{label} {estimate.value:.2f}"
            for label, estimate in sensitivities
            if estimate.value < 0.5
        ]:
            misses.append(f"{name} ({', '.join(poor)})")
    if misses:
        yield (
            f"Better than chance, yet most of a label is missed. Sensitivity: {', '.join(misses)}. "
            "`deltaknn fit --sensitivity` sets a threshold."
        )


def _of_rivals(
    evaluation: Evaluation, rivals: Mapping[str, Scores], versus_chance: Mapping[str, int]
) -> Iterator[str]:
    """Warns where a baseline that sees no language does as well as a method, or better."""
    outcome = evaluation.outcome
    for rival, scores in rivals.items():
        leads = {
            name: outcome.advantage(scores.less(evaluation.methods[name].scores)[outcome.metric])
            for name in versus_chance
        }
        beaten = [name for name, lead in leads.items() if lead > 0]
        matched = [name for name, lead in leads.items() if lead == 0 and versus_chance[name] > 0]
        parts = [f"as well as {listed(matched)}, within the noise"] * bool(matched)
        parts += [f"better than {listed(beaten)}"] * bool(beaten)
        if parts:
            yield (
                f"{rival.removeprefix(FACT).capitalize()} alone does {', and '.join(parts)}: "
                f"{TITLES[outcome.metric]} {scores.estimates[outcome.metric].value:.2f} against "
                f"{_range(evaluation, matched + beaten)}. The result need not be about language."
            )


def _scored(evaluation: Evaluation, names: list[str]) -> str:
    return f"{listed(names)} ({TITLES[evaluation.outcome.metric]} {_range(evaluation, names)})"


def _range(evaluation: Evaluation, names: list[str]) -> str:
    values = [evaluation.methods[name].metrics[evaluation.outcome.metric].value for name in names]
    return " to ".join(dict.fromkeys(f"{end(values):.2f}" for end in (min, max)))
