"""Placing recognised words in time, and doubting them."""

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.core.recognition import RecognisedWord
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.engines.speech.quality import text_warnings
from deltaknn_cli.engines.speech.whisper import PROMPTS, doubt_about
from deltaknn_cli.engines.speech.windows import windows


def test_a_word_that_spans_a_pause_comes_after_it():
    [window] = windows([TimedSpan(1, 3), TimedSpan(9, 10)])
    # Packed, the stretches lie at 0.2 to 2.2 and 2.6 to 3.6.
    heard = [TimedSpan(0, 1.8, "jar"), TimedSpan(1.8, 2.7, "and"), TimedSpan(2.7, 3.5, "she")]
    assert list(window.placed(heard)) == [
        RecognisedWord(1, 3, "jar"),
        RecognisedWord(9, 9.1, "and"),
        RecognisedWord(9.1, 10, "she"),
    ]


@given(
    st.lists(st.tuples(st.floats(0.25, 40), st.floats(0.15, 27)), min_size=1, max_size=12),
    st.lists(st.floats(0, 30), max_size=40),
)
def test_words_fill_the_speech_in_order_and_never_a_pause(gaps_and_lengths, times):
    edges = [round(at, 3) for at in accumulate(x for pair in gaps_and_lengths for x in pair)]
    stretches = list(map(TimedSpan, edges[::2], edges[1::2]))
    heard = [TimedSpan(*span, str(n)) for n, span in enumerate(pairwise(sorted(times)))]
    placed = []
    for window in windows(stretches):
        assert sum(cut.end - cut.start for cut in window.cuts) <= 30
        placed += (words := list(window.placed(heard)))
        assert [word.text for word in words if word.text] == [word.text for word in heard]
    silences = [(a.end, b.start) for a, b in pairwise(placed) if a.end != b.start]
    assert silences == [(a.end, b.start) for a, b in pairwise(stretches)]


@pytest.mark.parametrize(
    ("text", "confidence", "doubt"),
    [
        ("Um, the the boy is, uh, on the, on the stool.", -0.3, ""),
        ("The boy is on the stool. " * 9, -0.3, "loop"),
        ("Uh, I was, I was thinking, um, you know.", -0.3, "prompt"),
        ("The boy is on the stool.", -1.5, "unsure"),
    ],
)
def test_a_window_is_doubted_for_a_reason(text, confidence, doubt):
    words = [TimedSpan(0, 0, word) for word in text.split()]
    reason = doubt_about(words, PROMPTS["en"], confidence, finished=True)
    assert doubt in reason and bool(reason) == bool(doubt)


@pytest.mark.parametrize(
    ("text", "pace", "warning"),
    [
        ("Thank you for watching.", 0.3, "credits"),
        ("The boy is on the stool.", 0.05, "so fast"),
        ("The _ falls.", 2, "marked xxx: listen at 1:02"),
    ],
)
def test_text_that_needs_a_listener_is_pointed_out(text, pace, warning):
    def said(text, pace):
        numbered = enumerate(text.split())
        return [
            RecognisedWord(60 + n * pace, 60 + (n + 1) * pace, word.strip("_"))
            for n, word in numbered
        ]

    [message] = text_warnings(said(text, pace))
    assert warning in message and not list(text_warnings(said("The boy is on the stool.", 0.3)))
