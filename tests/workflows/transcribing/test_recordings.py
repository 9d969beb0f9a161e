"""Real sound and real models, on the synthesised interview among the sample data."""

import json
from pathlib import Path
from unittest.mock import Mock

import av
import numpy as np
import pytest
from scipy.io import wavfile

from deltaknn_cli.core.recognition import RecognisedWord, UnusableRecordingError
from deltaknn_cli.engines.speech import audio_files, recogniser
from deltaknn_cli.engines.speech.audio_files import RATE, decode
from deltaknn_cli.engines.speech.tracks import mixed
from deltaknn_cli.engines.speech.voices import with_voices
from tests.conftest import ROOT

CLIP = ROOT / "sample_data/audio/interview.flac"
TURNS = [
    ("INV", 0.5, 3.32, "tell me everything you see going on in this picture"),
    ("PAR", 4.32, 7.84, "well um there is a boy standing on a stool"),
    ("PAR", 10.34, 12.54, "he is uh reaching for the the cookie jar"),
    ("INV", 13.54, 14.99, "is there anything else"),
    ("PAR", 15.69, 17.48, "the mother is um drying a plate"),
    ("PAR", 18.48, 20.49, "and the water is running over the sink"),
]
CODECS = {".wav": "pcm_s16le", ".flac": "flac", ".mp3": "libmp3lame", ".m4a": "aac", ".mp4": "aac"}
SOUND = 32_768 * decode(CLIP)[0][:, 0].astype(float)
HISS = np.random.default_rng(0).normal(size=60 * RATE)


def save(name, *channels, rate=RATE):
    samples = np.stack(channels, axis=1).clip(-32_768, 32_767).astype(np.int16)
    layout = ("mono", "stereo", "2.1")[len(channels) - 1]
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", layout)
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(str(name), "w") as file:
        stream = file.add_stream(CODECS[Path(name).suffix], rate, layout=layout)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return Path(name)


def only(speaker):
    kept = np.zeros(len(SOUND))
    for who, start, end, _ in TURNS:
        kept[round(start * RATE) : round(end * RATE)] = who == speaker
    return SOUND * kept


@pytest.fixture
def transcribe(cli, whisper):
    def run(*words, status=0):
        words = ("transcribe", *words, "--output", "out", "--asr-model", whisper, "--json")
        return json.loads(cli(*words, status=status).stdout)

    return run


def assert_is_the_interview(recording):
    right = 0
    for speaker, start, end, text in TURNS:
        within = [w for w in recording["words"] if start < (w["start"] + w["end"]) / 2 < end]
        assert {word["speaker"] for word in within} == {speaker}
        right += sum(word["text"].lower() in text.split() for word in within)
    assert right >= 40 and len(recording["words"]) <= 50


def test_words_fillers_speakers_and_pauses_are_heard(transcribe):
    [recording] = transcribe(CLIP)["recordings"]
    assert_is_the_interview(recording)
    assert recording["recogniser"] == "whisper-tiny" and recording["language"] == "eng"
    assert "&-um" in Path(recording["path"]).read_text() and not recording["warnings"]
    lengths = [pause["end"] - pause["start"] for pause in recording["pauses"]]
    assert [length for length in lengths if length > 0.5] == pytest.approx(
        [1, 2.5, 1, 0.7, 1], abs=0.1
    )


@pytest.mark.parametrize(
    ("channels", "reason"),
    [
        ((only("PAR") + only("INV") / 8, only("INV") + only("PAR") / 8), "channel 1 of 2"),
        ((only("PAR") + only("INV") / 5, (only("INV") + only("PAR") / 5) / 7), "channel 1 of 2"),
        ((SOUND, SOUND / 7 + 30 * HISS[: len(SOUND)]), "voice 2 of 2"),
        ((SOUND, -SOUND), "voice 2 of 2"),
        ((30 * HISS[: len(SOUND)], SOUND), "voice 2 of 2"),
        ((only("INV"), 30 * HISS[: len(SOUND)], only("PAR")), "channel 2 of 2"),
    ],
    ids=["one each", "one turned down", "one faint", "out of phase", "one unplugged", "three"],
)
def test_channels(transcribe, channels, reason):
    [recording] = transcribe(save("stereo.wav", *channels))["recordings"]
    assert_is_the_interview(recording)
    assert recording["participant_reason"].startswith(reason)


def test_one_person_is_not_split_in_two(transcribe):
    [recording] = transcribe(save("alone.wav", only("PAR")))["recordings"]
    assert recording["participant_reason"] == "the only voice"


@pytest.mark.parametrize(
    ("turns", "likeness", "second_says", "voices"),
    [
        ("aabbaabba", 0.89, "Well.", 2),
        ("aabbaabba", 0.92, "Well.", 1),
        ("aaaaabbbb", 0.8, "Well.", 1),
        ("aabaaabaa", 0.8, "Well.", 1),
        ("aabaaabaa", 0.8, "And?", 2),
        ("aabbaabba", 0.6, "Um.", 1),
    ],
    ids=["alike", "the same", "a drift", "two odd phrases", "two questions", "hesitations"],
)
def test_two_sounds_are_two_people_only_if_they_converse(turns, likeness, second_says, voices):
    vectors = {"a": np.array([1, 0]), "b": np.array([likeness, (1 - likeness**2) ** 0.5])}
    encoder = Mock(embed=Mock(side_effect=[vectors[turn] for turn in turns]))
    words = [
        RecognisedWord(2 * n, 2 * n + 1.5, "Well." if turn == "a" else second_says)
        for n, turn in enumerate(turns)
    ]
    sounds = {"a": HISS[: 2 * RATE], "b": np.diff(HISS)[: 2 * RATE]}
    track = mixed(np.concatenate([sounds[turn] for turn in turns])[:, None])
    voiced, _ = with_voices(words, track, encoder, None)
    assert len({word.voice for word in voiced}) == voices


def test_the_examiner_alone_is_not_taken_for_the_participant(transcribe):
    [failure] = transcribe(save("a.wav", only("INV")), status=1)["failed"]
    assert "as an examiner does" in failure["error"]
    assert transcribe("a.wav", "--participant-voice", 1, "--speakers", 1)["recordings"]


def test_joined_files_of_two_formats_are_read_whole(tmp_path):
    halves = save(tmp_path / "a.mp3", SOUND, rate=44_100), save(tmp_path / "b.mp3", SOUND, SOUND)
    (joined := tmp_path / "c.mp3").write_bytes(b"".join(half.read_bytes() for half in halves))
    assert len(decode(joined)[0]) == pytest.approx(2 * len(SOUND), abs=RATE / 2)


def test_sound_above_full_scale_is_not_clipped(tmp_path):
    wavfile.write(tmp_path / "a.wav", RATE, (SOUND / 1000).astype(np.float32))
    assert np.allclose(decode(tmp_path / "a.wav")[0][:, 0], SOUND / 1000, rtol=1e-3, atol=1e-4)


def test_wordless_sound_after_the_task_makes_no_pauses(transcribe, monkeypatch):
    words = recogniser._WindowedRecognition.words
    noises = [RecognisedWord(30, 31, ""), RecognisedWord(40, 41, "")]
    monkeypatch.setattr(recogniser._WindowedRecognition, "words", lambda *a: words(*a) + noises)
    [recording] = transcribe(CLIP)["recordings"]
    assert max(pause["end"] for pause in recording["pauses"]) < 21


def test_poor_sound_is_warned_of(transcribe):
    noisy = SOUND.copy()
    noisy[8 * RATE : 10 * RATE] = 4_000 * HISS[: 2 * RATE]
    files = save("a.wav", SOUND * 12), save("b.wav", SOUND / 200), save("c.wav", noisy)
    warnings = (" ".join(recording["warnings"]) for recording in transcribe(*files)["recordings"])
    for warning, wanted in zip(warnings, ("clipped", "nearly silent", "at 0:07"), strict=True):
        assert wanted in warning


def test_silence_and_noise_give_no_words(transcribe):
    hum = 3_000 * np.sin(np.arange(len(HISS)) * 2 * np.pi * 50 / RATE)
    files = save("a.wav", 0 * HISS), save("b.wav", 3_000 * HISS), save("c.wav", hum + 100 * HISS)
    result = transcribe(*files, status=1)
    assert ["holds no speech" in failure["error"] for failure in result["failed"]] == [True] * 3
    assert not list(Path("out").iterdir())


def test_wrong_options_and_models_are_named(cli, whisper):
    words = ("transcribe", CLIP, "--output", "out", "--asr-model")
    assert "--language elvish" in cli.fails(*words, whisper, "--language", "elvish", status=2)
    Path("broken").mkdir()
    Path("broken/config.json").write_text("{}")
    assert "not a usable Whisper model" in cli.fails(*words, "./broken")


@pytest.mark.parametrize("suffix", CODECS)
def test_each_format_is_read_whole_and_refused_when_cut_off(tmp_path, suffix):
    file = save(tmp_path / f"a{suffix}", SOUND, rate=44_100)
    samples = decode(file)[0][:, 0].astype(float)
    assert len(samples) == pytest.approx(len(SOUND), abs=RATE / 10)
    assert np.corrcoef(samples[: 20 * RATE], SOUND[: 20 * RATE])[0, 1] > 0.9
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(UnusableRecordingError, match="cut off"):
        decode(file)


def test_a_gap_in_the_timestamps_is_a_silence(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("aac", RATE, layout="mono")
        for second in (0, 3):
            frame = av.AudioFrame.from_ndarray(np.ones((1, RATE), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = RATE, second * RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    assert len(decode(tmp_path / "a.mp4")[0]) == pytest.approx(4 * RATE, rel=0.1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"The boy is on the stool.\n" * 99, "not a recording"),
        (b"ffconcat version 1.0\nfile other.wav\n", "not a recording"),
    ],
    ids=["nothing", "text", "playlist"],
)
def test_what_is_no_recording_is_refused(cli, content, cause):
    save("other.wav", SOUND)
    Path("a.wav").write_bytes(content)
    with pytest.raises(UnusableRecordingError, match=f"a.wav .*{cause}"):
        decode(Path("a.wav"))


def test_there_is_a_limit_on_length(monkeypatch):
    monkeypatch.setattr(audio_files, "MOST_HOURS", 20 / 3600)
    with pytest.raises(UnusableRecordingError, match="longer than the limit"):
        decode(CLIP)
