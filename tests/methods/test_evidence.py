import pytest
from msgspec.structs import replace

from deltaknn_cli.methods.explaining.evidence import FoundUnit, evidence_of
from deltaknn_cli.methods.explaining.norms import TrainingNorms, UsualRange
from deltaknn_cli.methods.explaining.rationale_checks import invented_quotes, label_argued, loops
from deltaknn_cli.methods.profiling.profiles import profiles_of
from tests.methods.doubles import TASK, example

TEXT = "Well, the boy's on a stool. He is, uh, taking cookies!"
TARGET = example(TEXT, "P").transcript


def measure(target, task, norms):
    return evidence_of(*profiles_of([target], task, None, norms.controls), norms)


def test_units_are_found_in_place_or_missed():
    evidence = measure(TARGET, TASK, TrainingNorms.of([], TASK))
    assert FoundUnit("stool", ((21, 26),)) in evidence.found
    assert [unit.name for unit in evidence.found] == ["boy", "cookie", "stool", "taking cookies"]
    assert len(evidence.missed) == len(TASK.information_units) - 4


def test_each_measure_stands_beside_each_labels_range():
    training = [example("word " * count, "P") for count in range(10, 21)]
    norms = TrainingNorms.of([*training, example("word " * 50, "H")], TASK)
    [words] = (found for found in measure(TARGET, TASK, norms).measures if found.name == "words")
    assert words.value == 11
    assert words.ranges == {"P": UsualRange(11, 15, 19), "H": UsualRange(50, 50, 50)}


def test_a_task_without_units_is_measured_without_them():
    evidence = measure(
        TARGET, replace(TASK, information_units={}), TrainingNorms.of([example("a boy", "P")], TASK)
    )
    assert evidence.found == evidence.missed == ()
    assert "units" not in [each.name for each in evidence.measures]
    assert list(evidence.measures[0].ranges) == ["P"]


@pytest.mark.parametrize(
    ("rationale", "invented"),
    [
        ('Says "he is uh TAKING cookies." and "the sink overflows".', ["the sink overflows"]),
        ("Says \u201cthe boy\u2019s on\u201d and \u201ca ladder\u201d.", ["a ladder"]),
        ("The speaker's 'boy's on a stool' and 'mother's apron'.", ["mother's apron"]),
        ("Says \u2018a ladder\u2019, \u00abthe jar\u00bb.", ["a ladder", "the jar"]),
        ("The speaker's words and the kids' names aren't quoted.", []),
        ('Says "the boy\'s ... taking cookies" and "He [the boy] is".', []),
        ('Says "on a stool ... falling".', ["on a stool ... falling"]),
        ('Says "cook" and "stool a on".', ["cook", "stool a on"]),
        ('Pauses, as in "...", and stops at "an open quote', []),
    ],
)
def test_only_quotes_that_the_text_lacks_are_marked(rationale, invented):
    assert [rationale[a:b] for a, b in invented_quotes(rationale, TEXT)] == invented


def test_a_rationale_loops_only_if_it_repeats_its_own_words():
    sentence = "The speaker describes the picture in a clear way. "
    assert loops([sentence * 4], TEXT)
    assert loops([sentence] * 5, TEXT)
    assert not loops([sentence, "Few objects are named, and two fillers interrupt."], TEXT)
    assert not loops([f"Point {n} rests on '{TEXT}'" for n in range(5)], TEXT)


@pytest.mark.parametrize(
    ("rationale", "label"),
    [
        ("It may be a dementia patient. On balance, a healthy control.", "H"),
        ("This is not a healthy control.", None),
        ("Fewer units than a healthy control names. So a dementia patient.", "P"),
        ("The sentences are short.", None),
    ],
)
def test_the_label_argued_is_the_last_that_is_plainly_named(rationale, label):
    assert label_argued(rationale, TASK) == label
