from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.core.times import Pause, TimedSpan, Times
from deltaknn_cli.core.timing import TIMING_MEASURES, pauses_of, text_with_pauses, timing_measures
from deltaknn_cli.core.transcript_sources import (
    sources_differ_by_label,
    sources_of,
    unfamiliar_source,
)
from deltaknn_cli.core.transcripts import Example, Transcript

TEXT = "a boy falls. she dries plates."
TURNS = (TimedSpan(1, 4, "a boy falls."), TimedSpan(7, 11, "she dries plates."))
STARTS_AND_ENDS = [(1, 1.5), (1.6, 2), (3, 4), (7, 8), (8, 9), (9.3, 11)]
WORDS = tuple(TimedSpan(*at, word) for at, word in zip(STARTS_AND_ENDS, TEXT.split(), strict=True))


def timed(text=TEXT, **times):
    return Transcript("t", text, "t", times=Times(**times))


@pytest.mark.parametrize("turns", [TURNS, ()])
def test_word_times_give_every_measure(turns):
    assert timing_measures(timed(words=WORDS, turns=turns)) == {
        "speech_rate": 36,
        "silence_share": 0.43,
        "pause_count": 3,
        "pause_rate": 50,
        "mean_pause": 1.4333,
        "longest_pause": 3,
    }


def test_the_examiners_turn_is_neither_a_pause_nor_speaking_time():
    measures = timing_measures(timed(words=WORDS, turns=TURNS, others=(TimedSpan(4.5, 6),)))
    assert (measures["pause_count"], measures["longest_pause"]) == (2, 1)
    assert measures["speech_rate"] == pytest.approx(60 * 6 / 7, abs=1e-3)


def test_unintelligible_speech_is_not_silence():
    transcript = timed(turns=(TURNS[0], TimedSpan(4.5, 6), TURNS[1]))
    assert pauses_of(transcript) == [Pause(3, 0.5), Pause(3, 1)]


def test_a_mark_and_a_gap_at_one_place_are_one_pause():
    transcript = timed(words=WORDS, turns=TURNS, pauses=(Pause(2, 1.0),))
    assert pauses_of(transcript) == [Pause(2, 1), Pause(3, 3), Pause(5, 0.3)]


def test_a_gap_that_holds_untimed_words_is_not_a_pause():
    transcript = timed("a boy falls. oh dear. she dries plates.", turns=TURNS)
    assert timing_measures(transcript) == {"speech_rate": pytest.approx(60 * 6 / 7, abs=1e-3)}


@pytest.mark.parametrize(
    ("transcript", "known"),
    [
        (Transcript("t", TEXT, "t"), set()),
        (timed(), set()),
        (timed(turns=(TimedSpan(0, 0, TEXT),)), set()),
        (timed(turns=(TURNS[0], replace(TURNS[1], start=4))), {"speech_rate"}),
        (
            timed(pauses=(Pause(1, 2),)),
            {"pause_count", "pause_rate", "mean_pause", "longest_pause"},
        ),
        (timed(words=WORDS[3:5]), {"speech_rate", "silence_share", "pause_count", "pause_rate"}),
    ],
)
def test_what_cannot_be_known_is_absent(transcript, known):
    assert set(timing_measures(transcript)) == known


def test_written_pauses_show_their_length_and_change_no_measure():
    transcript = timed(words=WORDS, turns=TURNS, pauses=(Pause(2, 1.0),))
    text = text_with_pauses(transcript)
    assert text == "a boy (..) falls. (...) she dries (.) plates."
    assert timing_measures(replace(transcript, text=text)) == timing_measures(transcript)


@given(st.lists(st.tuples(st.floats(0, 99), st.floats(0, 9)), min_size=6, max_size=6))
def test_even_disordered_times_give_possible_measures(spans):
    words = [
        TimedSpan(at, at + length, w.text) for (at, length), w in zip(spans, WORDS, strict=True)
    ]
    measures = timing_measures(timed(words=tuple(words)))
    assert set(measures) <= set(TIMING_MEASURES)
    assert all(0 <= value < float("inf") for value in measures.values())
    assert measures.get("silence_share", 0) <= 1


def made(label, count, **metadata):
    return [Example(Transcript("t", "words", "t", metadata), label)] * count


def test_a_source_that_differs_by_label_is_warned_of():
    even = made("H", 5) + made("P", 10)
    even += made("H", 5, recogniser="whisper-base") + made("P", 10, recogniser="whisper-base")
    assert sources_differ_by_label(even) == []
    (warning,) = sources_differ_by_label(made("H", 5) + made("P", 4, recogniser="whisper-base"))
    assert "H: 5 typed; P: 4 recognised by whisper-base" in warning


def test_a_new_text_from_another_source_is_warned_of():
    (typed,), (marked,) = made("H", 1), made("H", 1, pause_marks="yes")
    sources = sources_of([typed.transcript])
    assert unfamiliar_source(typed.transcript, sources) == []
    assert "was typed, with --pauses, but" in unfamiliar_source(marked.transcript, sources)[0]
    assert (
        "Give --pauses" in unfamiliar_source(typed.transcript, sources_of([marked.transcript]))[0]
    )
