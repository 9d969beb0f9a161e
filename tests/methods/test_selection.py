"""Equations 3 and 4, against a plain statement of them in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.neighbours import best_few
from deltaknn_cli.methods.selection.delta_knn import choose
from tests.methods.doubles import matrix_of


def plainly(tenths, labels, similarity, k, shots):
    texts = range(len(labels))
    neighbours = sorted(texts, key=lambda j: (-similarity[j], j))[:k]

    def mean(i):
        cells = [tenths[i][j] for j in neighbours if tenths[i][j] is not None and i != j]
        return Fraction(sum(cells), 10 * len(cells)) if cells else -math.inf

    ranked = sorted(texts, key=lambda i: (-mean(i), i))
    chosen = [i for label in "PH" for i in [i for i in ranked if labels[i] == label][: shots // 2]]
    chosen += [i for i in ranked if i not in chosen][: shots % 2]
    return [(i, float(mean(i))) for i in ranked if i in chosen]


@st.composite
def cases(draw):
    labels = draw(
        st.permutations(["P"] * draw(st.integers(3, 6)) + ["H"] * draw(st.integers(3, 6)))
    )
    size = len(labels)
    row = st.lists(st.none() | st.integers(-3, 3), min_size=size, max_size=size)
    tenths = draw(st.lists(row, min_size=size, max_size=size))
    similarity = draw(st.lists(st.integers(0, 4), min_size=size, max_size=size))
    return tenths, labels, similarity, draw(st.integers(1, 20)), draw(st.integers(0, 6))


@settings(max_examples=200)
@given(cases())
def test_selection_agrees_with_the_equations_ties_and_empty_cells_included(case):
    tenths, labels, similarity, k, shots = case
    examples = tuple(
        Example(Transcript("", str(i), str(i)), label) for i, label in enumerate(labels)
    )
    matrix = matrix_of(examples, np.array(tenths, float) / 10)
    chosen = choose(matrix, best_few(np.array(similarity) / 4, k), shots, 2)
    expected = plainly(*case)
    assert list(chosen) == [i for i, _ in expected]
    means = [-math.inf if math.isnan(mean) else mean for mean in chosen.values()]
    assert np.allclose(means, [mean for _, mean in expected])
