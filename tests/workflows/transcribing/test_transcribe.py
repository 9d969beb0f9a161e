"""The commands, with a scripted recogniser."""

import json
import shutil
from itertools import accumulate
from pathlib import Path
from unicodedata import normalize

import pylangacq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deltaknn_cli import api
from deltaknn_cli.core.recognition import RecognisedSpeech, RecognisedWord
from deltaknn_cli.core.timing import TIMING_MEASURES
from deltaknn_cli.engines.speech import setup
from deltaknn_cli.methods.profiling.measures import MEASURES
from deltaknn_cli.readers.formats import chat
from deltaknn_cli.workflows.transcribing.chat_writing import chat_text, is_as_written
from deltaknn_cli.workflows.transcribing.recognised_turns import transcript_of
from tests.workflows.transcribing.conftest import INTERVIEW, record

TRANSCRIBE = ("transcribe", "in", "--output", "out")
TEXT = "well, um, a boy falls. the the sink overflows. I think Mary waves."


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new, 1), encoding="utf-8")


def test_the_json_has_every_word_and_every_silence(cli, recogniser):
    record("in/a.wav")
    [result] = cli.json(*TRANSCRIBE)["recordings"]
    assert (result["id"], result["path"], result["participant"]) == ("a", "out/a.cha", "PAR")
    assert result["words"][6] == {"text": "um", "start": 4.5, "end": 5, "speaker": "PAR"}
    assert [word["speaker"] for word in result["words"]].count("INV") == 7
    silences = [(pause["start"], pause["end"]) for pause in result["pauses"]]
    assert silences == [(3, 4), (6, 7), (7.5, 9), (10, 12), (14, 14.75)]
    assert api.open_store().transcribe("in", output="out")["recordings"] == [
        result | {"state": "unchanged"}
    ]


def test_the_file_is_chat_as_others_read_it(cli, recogniser):
    record("in/a.wav")
    cli(*TRANSCRIBE)
    written = Path("out/a.cha").read_text(encoding="utf-8")
    assert "*PAR:\twell , &-um , a boy (1.00) falls . \x154000_7500\x15\n" in written
    utterances = pylangacq.read_chat("out/a.cha").utterances()
    assert [(utterance.participant, utterance.time_marks) for utterance in utterances[:3]] == [
        ("INV", (500, 3000)),
        ("PAR", (4000, 7500)),
        ("INV", (9000, 10000)),
    ]


ODD_WORDS = [
    "Um,",
    "er",
    "xxx,",
    "0",
    "3.5",
    "10:30?",
    "it\u2019s",
    "So...",
    "a_b",
    "\u0130yi",
    "-",
]
WORDS = st.text(max_size=6) | st.sampled_from(ODD_WORDS)


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(WORDS, st.integers(1, 3), st.sampled_from([0, 0.2, 0.25, 1.337, 61.5])),
        min_size=1,
    ),
    st.sampled_from(["eng", "por"]),
)
def test_the_chat_file_is_read_as_the_turns_that_it_was_written_from(script, language):
    starts = accumulate((0.4 + pause for _, _, pause in script), initial=0)
    words = tuple(
        RecognisedWord(start, start + 0.4, text, voice)
        for (text, voice, _), start in zip(script, starts, strict=False)
    )
    speech = RecognisedSpeech(words, "whisper-small", language, False, ())
    heard = transcript_of(speech, Path("a.wav"), "f00d", words[0].voice)
    text = chat_text(heard, Path("a,\n.wav"), "language auto")
    read = chat.parse(text, Path("a.cha"))
    assert [turn._replace(line=0) for turn in read.turns] == heard.turns
    assert read.headers == {code: header | {"name": ""} for code, header in heard.headers.items()}
    assert read.facts == heard.facts and is_as_written(text)
    assert sum(len(turn.words) for turn in heard.turns) == len(words)


@pytest.mark.parametrize("words", ["लड़का स्टूल पर खड़ा है.", "เด็ก ยืน อยู่.", "الوَلَد يَقِف."])
def test_vowel_signs_reach_the_store_by_either_way(cli, recogniser, words):
    record("in/a.wav", f"1 0 {words}")
    cli(*TRANSCRIBE)
    for source in (("out",), ("in", "--audio")):
        [document] = cli.json("ingest", *source, "--dry-run")["documents"]
        assert document["text"] == normalize("NFC", words)


def test_the_participant_is_who_answers_unless_a_flag_says(cli, recogniser):
    talkative = "1 0 I would like you to tell me all that you can see in it.\n2 9 A boy falls.\n"
    record("in/a.wav", talkative)
    assert "is voice 2 of 2, with the most words outside" in cli(*TRANSCRIBE).stdout
    assert "as --participant-voice says" in cli(*TRANSCRIBE, "--participant-voice", 1).stdout
    assert "*INV:\ta boy falls" in Path("out/a.cha").read_text()
    assert "was done already" in cli(*TRANSCRIBE).stdout
    assert "not one of 2 voices" in cli.fails(*TRANSCRIBE, "--participant-voice", 3, status=2)
    record("in/b.wav", "1 0 A boy falls.\n2 9 A girl laughs.\n")
    assert "b.wav: It is not clear who" in cli(*TRANSCRIBE).stderr


def test_a_stopped_run_goes_on_where_it_was(cli, recogniser):
    def stop(path):
        if path.stem == "b":
            raise KeyboardInterrupt

    record("in/a.wav"), record("in/b.mp3", f"!It is clipped.\n{INTERVIEW}")
    recogniser.before, never = stop, recogniser.before
    assert "run the same command" in cli.fails(*TRANSCRIBE, status=130)
    recogniser.before = never
    assert [recording["state"] for recording in cli.json(*TRANSCRIBE)["recordings"]] == [
        "unchanged",
        "written",
    ]
    assert "b.mp3: It is clipped." in cli(*TRANSCRIBE).stderr
    assert recogniser.heard == ["a.wav", "b.mp3"]
    cli(*TRANSCRIBE, "--asr-model", "whisper-base")
    assert len(recogniser.heard) == 4


@pytest.mark.parametrize(
    "change", [("a boy", "a toy"), ("PAR|||", "PAR|71;|female|"), ("@Comment:\trecording", "@Xx")]
)
def test_a_corrected_transcript_is_never_overwritten(cli, recogniser, change):
    record("in/a.wav")
    cli(*TRANSCRIBE)
    edit("out/a.cha", *change)
    corrected = Path("out/a.cha").read_bytes()
    assert "has been edited" in cli(*TRANSCRIBE, "--speakers", 2).stdout
    assert Path("out/a.cha").read_bytes() == corrected and recogniser.heard == ["a.wav"]


def test_nor_is_one_that_was_corrected_during_the_run(cli, recogniser):
    record("in/a.wav")
    cli(*TRANSCRIBE)
    recogniser.before = lambda _: edit("out/a.cha", "a boy", "a toy")
    cli(*TRANSCRIBE, "--speakers", 2)
    assert "a toy" in Path("out/a.cha").read_text()


def test_a_bad_recording_does_not_stop_the_others(cli, recogniser):
    record("in/a.wav", ""), record("in/b.mp3"), record("in/b.wav", "1 0 Another person.")
    record("in/c.flac"), record("out/c.cha", "Not a transcript."), record("in/d.m4a")
    ran = cli("transcribe", "absent.wav", *TRANSCRIBE[1:], "--json", status=1)
    result = json.loads(ran.stdout)
    assert [recording["audio"] for recording in result["recordings"]] == ["in/b.mp3", "in/d.m4a"]
    causes = ("does not exist", "no speech", "transcript of another recording", "left as it is")
    for failure, cause in zip(result["failed"], causes, strict=True):
        assert cause in failure["error"] and failure["error"] in ran.stderr


def test_folders_are_mirrored_so_that_they_still_give_labels(cli, recogniser):
    record("in/dementia/a.wav"), record("in/control/b.wav", "1 0 A boy takes a cookie.")
    record("in/control/._b.wav", "")
    cli(*TRANSCRIBE)
    cli("transcribe", "in/dementia", "in/control", "--output", "out")
    assert len(recogniser.heard) == 2
    assert [document["label"] for document in cli.json("ingest", "out")["documents"]] == ["H", "P"]


def test_what_is_missing_is_named_with_its_fix(cli, monkeypatch):
    record("in/notes.txt")
    assert "No recording was found in in" in cli.fails(*TRANSCRIBE)
    record("in/a.wav")
    assert "is a file" in cli.fails("transcribe", "in", "--output", "in/notes.txt")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    assert "models pull whisper-small" in cli.fails(*TRANSCRIBE)
    monkeypatch.setattr(setup, "find_spec", lambda name: None)
    for words in (TRANSCRIBE, ("ingest", "in", "--audio")):
        assert "python3 install.py" in cli.fails(*words)


@pytest.mark.parametrize("pauses", [(), ("--pauses",)])
def test_ingesting_the_recording_gives_what_ingesting_its_transcript_does(cli, recogniser, pauses):
    record("in/dementia/a.wav")
    cli(*TRANSCRIBE)
    cli("ingest", "out", "--dataset", "chat", *pauses)
    assert "Participant: voice 2 of 2" in cli("ingest", "in", "--audio", *pauses).stdout
    direct, written = cli.json("show", "a"), cli.json("show", "a", "--dataset", "chat")
    assert direct | {"source": ""} == written | {"source": ""}
    assert direct["origin"].startswith("recognised by whisper-small") and direct["label"] == "P"
    marked = "well, um, a boy (..) falls. the the sink overflows. (..) I think Mary waves."
    assert direct["text"] == (marked if pauses else TEXT)


def test_ingest_hears_only_what_it_needs(cli, recogniser):
    record("in/control/a.wav"), record("in/control/b.wav", "1 0 Water spills.")
    record("in/control/b.cha", "*PAR:\twater spills over .\n"), record("in/control/c.wav", "")
    assert [document["id"] for document in cli.json("ingest", "in", "--dry-run")["documents"]] == [
        "b"
    ]
    assert "absent.csv" in cli.fails("ingest", "in", "--audio", "--labels", "absent.csv")
    assert not recogniser.heard
    first = cli("ingest", "in", "--audio")
    assert "c.wav holds no speech" in first.stderr and "2 new" in first.stdout
    again = cli("ingest", "in", "--audio").stdout
    assert "not transcribed again" in again and "0 updated, 2 unchanged" in again
    assert recogniser.heard == ["a.wav", "c.wav", "c.wav"]
    assert "holds no speech" in cli.fails("ingest", "in/control/c.wav", "--audio")
    record("in/control/a.wav", "1 0 Another take.")
    assert "already stored with another text" in cli.fails("ingest", "in", "--audio")


def test_a_stored_dataset_can_be_copied_with_its_pauses(cli, recogniser):
    record("in/control/a.wav"), record("in/dementia/b.txt", "The boy is on the stool.")
    assert "P: 1 typed" in cli("ingest", "in", "--audio").stderr
    copied = cli.json("ingest", "--from-dataset", "train", "--dataset", "paused", "--pauses")
    assert [document["text"].count("(..)") for document in copied["documents"]] == [2, 0]
    assert "--pauses marks nothing in b," in copied["warnings"][0]


def test_a_correction_shows_in_the_provenance(cli, recogniser):
    record("in/a.wav")
    cli(*TRANSCRIBE)
    edit("out/a.cha", "a boy", "a toy")
    [document] = cli.json("ingest", "out")["documents"]
    assert document["metadata"]["recogniser"] == "whisper-small, corrected"
    assert "a toy falls" in document["text"]


def test_classify_takes_a_named_recording_and_stores_nothing_of_it(cli, built, recogniser):
    record("in/a.wav", INTERVIEW.replace("Mary", "Zebrawood"))
    assert "--audio" in cli.fails("classify", "in")
    [named] = cli.json("classify", "in/a.wav")["results"]
    assert cli.json("classify", "in", "--audio")["results"] == [named]
    assert api.open_store().classify("in/a.wav")["results"] == [named]
    assert b"Zebrawood" not in Path("deltaknn.db").read_bytes()
    shutil.copy("new.txt", "in/a.txt")
    cli("classify", "in/a.txt", "in/a.wav")
    assert len(recogniser.heard) == 3


def test_a_screener_learns_from_pauses_and_knows_how_its_texts_were_made(cli, recogniser):
    for n, thing in enumerate(["jar", "sink", "plate", "stool", "cup", "tap", "lid", "door"]):
        for folder, pause, who in (("control", 0.3, "boy"), ("dementia", 3, "child")):
            script = f"1 0 I see a {thing}.\n1 {2 + pause + n / 20} The {who} falls.\n"
            record(f"in/{folder}/{who}{n}.wav", script)
    cli("ingest", "in", "--audio")
    assert "timing" in cli.json("fit")["screener"]["members"]
    screener = cli.json("fit", "pauses", "--methods", "timing")["screener"]
    assert screener["record"]["auc"] == 1
    record("slow.wav", "1 0 I see a girl.\n1 5.1 The boy falls.\n")
    record("typed.txt", "I see a girl. The boy slips.")
    slow, typed = cli.json("classify", "slow.wav", "typed.txt")["results"]
    assert slow["label"] == "P" and not slow["warnings"]
    assert "was typed, but" in typed["warnings"][0] and "no times" in typed["warnings"][1]
    shown = cli("classify", "slow.wav", "--details").stdout
    assert all(MEASURES[name].title in shown for name in TIMING_MEASURES)


@pytest.mark.parametrize("ingested", [("in", "--audio"), ("out",), None])
def test_forget_names_the_transcript_and_leaves_no_trace(cli, recogniser, monkeypatch, ingested):
    record("in/anna.wav"), record("in/bert.wav", "1 0 Water spills.")
    cli(*TRANSCRIBE)
    recording = Path("out/anna.cha").read_text().partition("recording: ")[2][:64]
    if ingested:
        cli("ingest", *ingested)
    monkeypatch.chdir("in")
    files = cli.json("forget", "anna", "--yes", "--db", "../deltaknn.db")["files"]
    assert files == [str(Path("../out/anna.cha").resolve())]
    stored = Path("../deltaknn.db").read_bytes()
    assert not any(trace.encode() in stored for trace in ("anna", "overflows", recording))


@pytest.mark.parametrize(
    "later", ["8_pre.wav", "8_post.wav", "8_story.wav", "x_8.wav", "p8/take.wav", "renamed.wav"]
)
def test_no_recording_of_someone_who_was_forgotten_is_transcribed(cli, recogniser, later):
    record("first/8_pre.wav"), record("more/y_p8.wav", "1 0 A jar tips.")
    cli("ingest", "first", "--audio")
    cli("ingest", "more", "--audio", "--name-pattern", "*_{participant}", "--dataset", "more")
    cli("forget", "8", "p8", "--yes")
    recogniser.heard.clear()
    record(f"in/{later}", INTERVIEW if later == "renamed.wav" else "1 0 A tap runs.")
    record("in/9.wav", "1 0 Water spills.")
    result = cli.json(*TRANSCRIBE)
    assert (result["withdrawn"], recogniser.heard) == ([f"in/{later}"], ["9.wav"])
    assert [path.name for path in Path("out").rglob("*.cha")] == ["9.cha"]
    assert Path(later).stem.encode() + b".cha" not in Path("deltaknn.db").read_bytes()


def test_a_namesakes_recording_is_transcribed_when_the_user_says_so(cli, recogniser):
    record("first/8.wav"), record("in/8.wav", "1 0 Water spills.")
    cli("ingest", "first", "--audio")
    cli("forget", "8", "--yes")
    assert not cli.json("ingest", "first", "--audio")["documents"] and len(recogniser.heard) == 1
    assert "--namesake 8" in cli(*TRANSCRIBE).stderr
    assert len(cli.json(*TRANSCRIBE, "--namesake", "8")["recordings"]) == 1
    assert cli.json("transcribe", "first", "--output", "o", "--namesake", "8")["withdrawn"]


@pytest.mark.parametrize("flags", [(), ("--replace",)])
def test_a_slow_ingest_overwrites_nothing_that_was_stored_meanwhile(cli, recogniser, flags):
    record("in/a.wav"), record("typed/a.txt", "A lad slips.")
    recogniser.before = lambda _: api.open_store().ingest("typed")
    assert "stored meanwhile" in cli.fails("ingest", "in", "--audio", *flags)
    assert cli.json("show", "a")["text"] == "A lad slips."


def test_a_slow_ingest_joins_what_was_stored_meanwhile_and_listens_once(cli, recogniser):
    record("in/7.wav"), record("typed/7_retest.txt", "A lad slips.")
    recogniser.before = lambda _: api.open_store().ingest("typed", gem="story")
    cli("ingest", "in", "--audio")
    assert [document["participant"] for document in cli.json("list")["documents"]] == ["7", "7"]
    assert recogniser.heard == ["7.wav"]
