"""Programs written against the release keep working, and its stores give what they gave."""

import json

import pytest

from tests.released import observe


def recorded(name):
    return json.loads((observe.HERE / f"{name}.json").read_text())


CHANGED = (
    "rationale defaults to True",
    "Lab.classify: .results[].rationale",
    "contributions.embedding-svm",
    "contributions.knn-vote",
)
"""On purpose. CHANGELOG.md has each, with its upgrade step."""


def lost(name, today, holds=lambda fact, facts: fact in facts):
    return [
        f"{thing}: {fact}"
        for thing, facts in recorded(name).items()
        for fact in facts
        if not holds(fact, today.get(thing, []))
        and not any(part in f"{thing}: {fact}" for part in CHANGED)
    ]


def test_every_command_and_flag_is_kept():
    def holds(fact, facts):
        """A parameter may have become optional, and a flag repeatable."""
        fact = fact if fact in facts else fact.replace("takes a value", "takes values")
        return fact in facts or (fact.startswith("needs") and "needs 0 parameters" in facts)

    assert lost("commands", observe.commands(), holds) == []


def test_every_python_name_and_parameter_is_kept():
    assert lost("python", observe.python_names()) == []


def test_every_json_key_is_kept_with_its_kind_of_value(cli, engine):
    def holds(fact, facts):
        """A key that had no value may have gained one."""
        return any(each.startswith(fact.removesuffix("null")) for each in facts)

    assert lost("keys", observe.json_keys(cli), holds) == []


def cells(lines):
    return [[float(c) if "." in c else c for c in line.split(",")] for [line] in lines]


@pytest.mark.parametrize("scenario", observe.SCENARIOS)
def test_verdicts_probabilities_and_costs_are_the_releases(cli, engine, scenario):
    today = observe.results(cli, scenario)
    for command, rows in recorded(scenario).items():
        # CEIL's training magnifies rounding, so the release itself picks otherwise on another CPU.
        # `stacked` has had other members since.
        if "--method ceil" in command or command.endswith(("stacked", "stacked --no-rationale")):
            continue
        today[command], rows = (
            [r for r in own if r[0] not in ("ceil", "stacked")] for own in (today[command], rows)
        )
        if command.startswith("export"):
            today[command], rows = cells(today[command]), cells(rows)
        assert today[command] == [pytest.approx(row, abs=1e-4) for row in rows], command
