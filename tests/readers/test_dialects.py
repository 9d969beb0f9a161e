"""The same interview as many tools write it. Each must give the participant's words and times."""

import json

import pytest

from deltaknn_cli.core.times import Pause
from deltaknn_cli.core.timing import pauses_of
from tests.readers.interview import (
    ASKED,
    FIRST,
    ROLES,
    SAID,
    SECOND,
    TURNS,
    WORDS,
    alone,
    spelt,
    words_within,
)

CODES, NAMES = ("INV", "PAR"), ("Sam Lee", "Jo Doe")


def textgrid(**tiers):
    values = ['"ooTextFile"', '"TextGrid"', 0, 20, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        values += ['"IntervalTier"', f'"{name}"', 0, 20, len(intervals)]
        values += [
            value for _, text, start, end in intervals for value in (start, end, f'"{text}"')
        ]
    return "\n".join(map(str, values))


def named(names):
    return [(who, names[who], start, end) for who, _, start, end in TURNS]


UNTIMED = {
    "names.txt": spelt("{name}: {text}", NAMES),
    "dashes.txt": spelt("- {text}"),
    "angle.txt": spelt("<{name}> {text}", CODES),
    "braces.txt": spelt("{{{name}}} {text}"),
    "prompt.txt": spelt("{name}> {text}"),
    "round.txt": spelt("({name}) {text}", ("interviewer", "patient")),
    "bold.txt": spelt("**{name}:** {text}"),
    "deposition.txt": spelt("{name}. {text}", "QA"),
    "listed.txt": spelt("{name}) {text}", "IP"),
    "semicolon.txt": spelt("{name}; {text}", CODES),
    "bare.txt": spelt("speaker_{who} {text}"),
    "digits.txt": spelt("{who}: {text}"),
    "short-code.txt": spelt("{name}: {text}", ("Interviewer", "07")),
    "long-code.txt": spelt("{name}: {text}", ("interviewer", "ad_012_v1")),
    "run-on.txt": spelt("{name}: {text}", ("Oth", "Pat"), between=" "),
    "thanks.txt": f"Pat: {SAID} (Buzzer sounds) Oth: Thank you.",
    "speechmatics.txt": spelt("SPEAKER: S{who}\n{text}"),
    "form.txt": f"Participant ID: 07\nDate: 2025-01-01\nExaminer: SL\n\n{SAID}\n[End of recording]",
    "titled.txt": spelt(
        "{name}: {text}", above="COOKIE THEFT\nSite 2\n\n", below="Note: tired\nSL"
    ),
    "sonix.txt": spelt(
        "{name}: {text}",
        below="Sonix is the world's most advanced automated transcription.\n"
        "Get started today at www.sonix.ai",
    ),
    "turboscribe.txt": "(Transcribed by TurboScribe.ai. Go Unlimited to remove this message.)\n"
    f"\n{SAID}",
    "rev.txt": spelt(
        "{name}: {text}",
        above="This transcript was exported on May 3, 2024 - view latest version here.\n",
        below="rec01 (Completed 05/03/24) Transcript by Rev.com Page 1 of 1",
    ),
    "meet.txt": spelt(
        "{name}: {text}",
        NAMES,
        "Visit (2024-05-03 10:00 GMT) - Transcript\nAttendees\nSam Lee, Jo Doe\nTranscript\n"
        "This editable transcript was computer generated and might contain errors. People can "
        "also change the text after it was created.\n",
        "Meeting ended after 00:00:20",
    ),
    "meet-below.txt": spelt(
        "{name}: {text}",
        NAMES,
        below="Transcription ended after 00:00:20\n"
        "This editable transcript was computer generated and might contain errors.",
    ),
    "tokens.txt": alone("<|{a:.2f}|> {text}<|{b:.2f}|>", between=""),
    "events.txt": f"{FIRST} {{LG}} (Phone buzzing) [door creaks] {SECOND} (inaudible - 2 words)",
    "tags.txt": f'{FIRST} <vocal desc="cough"/> {SECOND}'.replace("lad", "<unclear>lad</unclear>"),
    "unsure.txt": SAID.replace("stool", "[stool?]"),
    "examiner-first.slt": f"$ Examiner, Client\nE {ASKED}\nC {FIRST}\nC {SECOND}\n",
    "salt.txt": f"$ Adult, Examiner\nE Go.\nA {FIRST}\nA And (the) the basin\n is brim/ing over.",
    "unknown-header.csv": spelt("{n},{name},{text}", above="turn,voice,said\n"),
    "no-header.csv": spelt("{name},{text}", CODES),
    "words.csv": spelt("{name},{text}", CODES, "speaker,word\n", turns=WORDS),
    "hashed.txt": spelt("#{name}: {text}", CODES),
    "numbered.txt": spelt("{n:04} {name} {text}", CODES),
    "code-above.txt": spelt("{name}\n{text}", ("interviewer", "zq07")),
    "tei.txt": spelt('<u who="#{name}">{text}</u>', CODES),
    "hesitation.txt": f"{FIRST} %HESITATION {SECOND}",
    "log-lines.txt": f"whisper_model_load: n_vocab = 51864\n{SAID}",
    "titled-salt.txt": f"Sample 7\n\n$ Child, Examiner\nE {ASKED}\nC {FIRST}\nC {SECOND}",
    "joint.cha": f"*PAR:\t{FIRST}\n*PAR&INV:\toh dear .\n*PAR:\t{SECOND}",
    "target.cha": "@Participants:\tADU Target_Adult, FRI Participant\n"
    f"*FRI:\t{ASKED} {SAID}\n*ADU:\t{SAID}",
    "unknown-key.json": {"items": [{"voice": ROLES[t[0]], "text": t[1]} for t in TURNS]},
    "pandas.json": {
        "speaker": {n: CODES[turn[0]] for n, turn in enumerate(TURNS)},
        "text": {n: turn[1] for n, turn in enumerate(TURNS)},
    },
    "channels.json": {
        "results": [{"alternatives": [{"transcript": t[1]}], "channelTag": t[0] + 1} for t in TURNS]
    },
}
TIMED = {
    "console.txt": alone("[{A} --> {B}]  {text}", above="Detected language: English\n"),
    "otter.txt": spelt(
        "{name}  0:{s:02}\n{text}\n",
        NAMES,
        "Visit 7\nFri, May 03, 2024 10:00AM \u2022 0:20\n\nSUMMARY KEYWORDS\n"
        "lad, stool, basin, brimming, see, tell, anything\n\nSPEAKERS\nSam Lee, Jo Doe\n\n",
        "Transcribed by https://otter.ai",
    ),
    "otter-alone.txt": alone(
        "0:{s:02}\n{text}\n",
        above="Visit 7\nFri, May 03, 2024 10:00AM \u2022 0:20\n\nSUMMARY KEYWORDS\n"
        "lad, stool, basin, brimming\n\n",
    ),
    "teams-banner.txt": spelt(
        "{name}   0:{s:02}\n{text}",
        NAMES,
        "Visit-20240503_100000-Meeting Recording\nMay 3, 2024, 10:00AM\n20s\n"
        "Sam Lee started transcription\n",
        "Sam Lee stopped transcription",
    ),
    "teams-browser.txt": spelt(
        "SL\n{name}\n0 minutes {s} seconds0:{s:02}\n{name} 0 minutes {s} seconds\n{text}",
        NAMES,
        "AI-generated content may be incorrect\n",
    ),
    "word-alone.txt": alone("{A}\n{text}", above="Audio file\nrec01.m4a\nTranscript\n"),
    "detecting.txt": alone(
        "[{A} --> {B}]  {text}",
        above="Detecting language using up to the first 30 seconds. Use `--language` to specify "
        "the language\nDetected language: English\n",
    ),
    "diarised.txt": spelt("[{A} --> {B}]  (speaker {who}) {text}"),
    "decimals.txt": spelt("[{a:.2f}s -> {b:.2f}s] SPEAKER_0{who} {text}"),
    "spaced.txt": spelt("{a} {b} spk{who} {text}"),
    "slice.txt": alone("[{a}:{b}] {text}"),
    "milliseconds.txt": alone("[{a_ms} - {b_ms}] {text}"),
    "after-name.txt": spelt("SPEAKER_0{who} [{a:.2f} - {b:.2f}]: {text}"),
    "aside.txt": spelt("Speaker {who} ({a}s): {text}"),
    "whole-seconds.txt": spelt("[{s}s] {name}: {text}"),
    "own-line.txt": spelt("{a}s\n{name}: {text}"),
    "dated.txt": spelt("[2025-01-01 {A}] {name}: {text}"),
    "teams.txt": spelt("{name}\n{s} seconds\n{text}"),
    "premiere.txt": spelt("00:00:{s:02}:00 - 00:00:{s:02}:20\nSpeaker {who}\n{text}\n"),
    "word.txt": spelt("{A} Speaker {who}\n{text}", above="Audio file\nrec01.m4a\nTranscript\n"),
    "stm.txt": spelt("rec 1 {name} {a:.2f} {b:.2f} {text}"),
    "bars.txt": spelt("{name} | {A} | {text}"),
    "elan.txt": spelt("{name}\t{name}\t{a_ms}\t{b_ms}\t{text}", CODES),
    "details.txt": spelt("{name}\t{a:E}\t{b:E}\t{text}", CODES, "Export\t1\nBy\tSL\n\n"),
    "in-brackets.txt": spelt("[{name} {A}] {text}"),
    "at.txt": spelt("{name} at 0:{s:02}\n{text}"),
    "to.txt": spelt("{A} to {B} Person {who}\n{text}"),
    "transana.txt": spelt("\xa4<{a_ms}>{name}: {text}"),
    "praat.Table": spelt("{a}\t{name}\t{text}\t{b}", above="tmin\ttier\ttext\ttmax\n"),
    "starts.txt": spelt("{name}\t{a}\t{text}", CODES),
    "audacity.txt": spelt("{a:.6f}\t{b:.6f}\t{name}: {text}", CODES),
    "praat.txt": spelt("{a}\t{name}\t{text}\t{b}", above="tmin\ttier\ttext\ttmax\n"),
    "german.csv": spelt("{A};{B};{name};{text}", above="Von;Bis;Sprecher;Inhalt\n"),
    "nvivo.csv": spelt("{n},{A} - {B},{text},{name}", above=",Timespan,Content,Speaker\n"),
    "time.csv": spelt("{A},{name},{text}", above="Time,Speaker,Text\n"),
    "dialogue.csv": spelt("{A},{name},{text}", above="Time,Name,Dialogue\n"),
    "duration.csv": spelt("{a},1,{name},{text}", above="onset,duration,speaker,text\n"),
    "webex.vtt": spelt('{n} "{name}" (123)\n{A} --> {B}\n{text}\n', above="WEBVTT\n\n"),
    "classes.vtt": spelt("{A} --> {B}\n<c.speaker{who}>{text}</c>\n", above="WEBVTT\n\n"),
    "gap.srt": spelt("{n}\n{A} --> {B}\n\n{name}: {text}\n"),
    "doubled.srt": spelt("{n}\n{A} --> {B}\n{name}: {text}\n").replace("\n", "\r\r\n"),
    "turn-tier.TextGrid": textgrid(turn=named(("S1", "S2")), text=TURNS),
    "activity.TextGrid": textgrid(
        s07=TURNS[1::2],
        Interviewer=TURNS[::2],
        activity=[(0, ("silent", "sounding")[n % 2], n, n + 1) for n in range(19)],
    ),
    "fields.txt": spelt("start={a}s stop={b}s speaker_SPEAKER_0{who} {text}"),
    "pyannote.txt": spelt("[ {A} -->  {B}] A SPEAKER_0{who} {text}"),
    "teams-german.txt": spelt("{name}\n0 Minuten {s} Sekunden\n{text}"),
    "with-unit.txt": spelt("{a_ms}ms {name}: {text}"),
    "cue-names.vtt": spelt("{name}\n{A} --> {B}\n{text}\n", above="WEBVTT\n\n"),
    "role-classes.vtt": spelt("{A} --> {B}\n<c.{name}>{text}</c>\n", above="WEBVTT\n\n"),
    "textgrid.txt": textgrid(spk=named("12"), text=TURNS),
    "units.TextGrid": textgrid(IPUs=named(("ipu_1", "ipu_2")), Transcription=TURNS[1::2]),
    "sounds.TextGrid": textgrid(
        s07=TURNS[1::2],
        units=[(0, "AH1_B", n, n + 1) for n in range(4)]
        + [(0, f"{a}{b}\u02b0_I", 5, 6) for a in "ptkbdg" for b in "aeiou"],
    ),
    "json.txt": {"segments": [{"spkr": w, "txt": t, "t0": a, "t1": b} for w, t, a, b in TURNS]},
    "microphones.json": {
        "utterances": [{"channel": w, "transcript": t, "start": a} for w, t, a, _ in TURNS]
    },
    "ticks.json": [
        {"Id": f"x{a}", "DisplayText": text, "SpeakerId": f"Guest-{who}"}
        | {"Offset": int(1e7 * a), "Duration": int(1e7 * (b - a))}
        for who, text, a, b in TURNS
    ],
    "lines.jsonl": alone('{{"start": {a}, "end": {b}, "text": "{text}"}}'),
    "arrays.json": [[a, b, f"SPEAKER_0{who}", text] for who, text, a, b in TURNS],
    "azure.json": {
        "recognizedPhrases": [
            {"speaker": who, "offset": f"PT{a}S", "duration": "PT1S", "nBest": [{"display": text}]}
            for who, text, a, _ in TURNS
        ]
    },
    "teams.json": {
        "entries": [
            {"id": f"e{a}", "text": text, "speakerDisplayName": ROLES[who], "speakerId": f"u{who}"}
            | {"startOffset": f"00:00:{a:010.7f}", "endOffset": f"00:00:{b:010.7f}"}
            for who, text, a, b in TURNS
        ]
    },
    "objects.json": [
        {"speaker": {"name": ROLES[who], "id": who}, "text": text, "start": a, "end": b}
        for who, text, a, b in TURNS
    ],
    "contact-lens.json": {
        "Transcript": [
            {"ParticipantRole": ROLES[who], "Content": text}
            | {"BeginOffsetMillis": 1000 * a, "EndOffsetMillis": 1000 * b}
            for who, text, a, b in TURNS
        ]
    },
}
TIMED_WORDS = {
    "ctm.txt": "\n".join(f"rec 1 {a:.2f} {b - a:.2f} {w} 0.9" for who, w, a, b in WORDS if who),
    "tokens.tsv": spelt(
        "{a}\t{b}\t{text}\t{who}", above="onset\toffset\ttoken\tspk\n", turns=WORDS
    ),
    "aligner.csv": spelt(
        "{a},{b},{text},words,{name}\n{a},{b},AH1,phones,{name}",
        above="Begin,End,Label,Type,Speaker\n",
        turns=WORDS,
    ),
    "sentences.csv": spelt(
        "{name},{a},{b},{text},all of the sentence",
        above="speaker,start,end,word,text\n",
        turns=WORDS,
    ),
    "layers.txt": spelt("{name}\t{a}\t{b}\t{text}", CODES)
    + spelt("{name}-words\t{a}\t{b}\t{text}", CODES, turns=WORDS),
    "layers.TextGrid": textgrid(speaker=named(("Dr Lee", "Jo")), utterance=TURNS, word=WORDS),
    "assemblyai.json": {
        "id": "x1",
        "words": [
            {"text": w, "start": 1000 * a, "end": 1000 * b, "speaker": "AB"[who]}
            for who, w, a, b in WORDS
        ],
    },
    "elevenlabs.json": {
        "text": "All of it.",
        "words": [
            {"text": text, "start": a, "end": b, "type": kind, "speaker_id": f"speaker_{who}"}
            for who, word, a, b in WORDS
            for text, kind in ((word, "word"), (" ", "spacing"))
        ],
    },
    "speechmatics.json": {
        "results": [
            {"start_time": a, "end_time": b, "alternatives": [{"content": w, "speaker": f"S{who}"}]}
            for who, w, a, b in WORDS
        ]
    },
    "watson.json": {
        "results": [
            {"alternatives": [{"transcript": t, "timestamps": [w[1:] for w in words_within(a, b)]}]}
            for _, t, a, b in TURNS
        ],
        "speaker_labels": [{"from": a, "to": b, "speaker": who} for who, _, a, b in WORDS],
    },
    "two-microphones.json": {
        "channels": [
            {"words": [{"word": w, "start": a, "end": b} for who, w, a, b in WORDS if who == side]}
            for side in (0, 1)
        ]
    },
    "whisperx.json": {
        "segments": [
            {"start": a, "end": b, "text": text, "speaker": f"SPEAKER_0{who}"}
            | {"words": [{"word": w, "start": x, "end": y} for _, w, x, y in words_within(a, b)]}
            for who, text, a, b in TURNS
        ]
    },
}
DIALECTS = {
    f"{kind}-{name}": content if isinstance(content, str) else json.dumps(content)
    for kind, files in {"untimed": UNTIMED, "turns": TIMED, "words": TIMED_WORDS}.items()
    for name, content in files.items()
}


@pytest.mark.parametrize("name", DIALECTS)
def test_the_participants_words_and_times_are_read(lab, name):
    reading = lab.read({name: DIALECTS[name]})
    [transcript] = (document.transcript for document in reading.documents)
    assert transcript.text == SAID
    assert not [warning for warning in reading.warnings if "kept" in warning]
    if name.startswith("turns"):
        assert transcript.times.turns[0].start == 3
    if name.startswith("words"):
        assert [(w.text, w.start, w.end) for w in transcript.times.words] == [
            word[1:] for word in WORDS if word[0]
        ]


@pytest.mark.parametrize(
    ("name", "content", "seconds"),
    [
        ("a.cha", "*PAR:\tthe (2.5) lad .\n*INV:\tyes (9.) .", 2.5),
        ("a.cha", "*PAR:\tthe (..) lad .", 1),
        ("a.slt", "$ Child, Examiner\nC the :03 lad.", 3),
        ("a.txt", "Pat: the (4 seconds) lad.", 4),
    ],
)
def test_a_marked_pause_is_kept_apart_from_the_words(lab, name, content, seconds):
    transcript = lab.read({name: content}).documents[0].transcript
    assert (transcript.text, transcript.times.pauses) == ("the lad.", (Pause(1, seconds),))


@pytest.mark.parametrize(
    ("first", "second", "pauses"),
    [
        ("the lad", "falls", [2, 3]),
        ("the xxx lad", "falls", [3]),
        ("the yyy xxx &=coughs lad", "falls", [3]),
        ("the lad xxx", "falls", [2, 2]),
        ("the lad", "xxx falls", [2, 1]),
    ],
)
def test_unclear_speech_that_has_no_time_is_no_pause(lab, first, second, pauses):
    chat = (
        f"*PAR:\t{first} . \x150_5000\x15\n%wor:\tthe \x150_1000\x15 lad \x153000_4000\x15 .\n"
        f"*PAR:\t{second} . \x155000_8000\x15\n%wor:\tfalls \x157000_8000\x15 ."
    )
    transcript = lab.read({"a.cha": chat}).documents[0].transcript
    assert [pause.seconds for pause in pauses_of(transcript)] == pauses


def test_times_are_stored(cli, lab):
    bullets = "the \x151000_1200\x15 lad \x151500_2000\x15"
    chat = f"*INV:\tgo . \x150_900\x15\n*PAR:\tthe lad . \x151000_2000\x15\n%wor:\t{bullets} ."
    lab.write({"a.cha": chat})
    cli("ingest", lab.folder)
    times = cli.json("show", "a")["times"]
    assert [(word["start"], word["end"]) for word in times["words"]] == [(1, 1.2), (1.5, 2)]
    assert times["turns"] == [{"start": 1, "end": 2, "text": "the lad."}]
    assert times["others"] == [{"start": 0, "end": 0.9, "text": ""}]


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("- {text}", "marks"),
        ("{text} at={A} x", "marks"),
        ("{n}~ {text}", "marks"),
        ("{text} (scratches his head) so", "brackets"),
        ("x=1 {text}", "marks"),
        ("~{n}~ SPEAKER_0{who} {text}", "marks"),
        ("{text}\n{text}\n{text}", "loops"),
        ("{text} See https://example.org", "marks"),
    ],
)
def test_an_unknown_notation_is_refused_with_its_line(lab, form, kind):
    message = lab.refusal({"a.txt": "\n\n" + alone(form)})
    assert "a.txt, line 3" in message and f"--keep {kind}" in message


def test_the_last_check_also_sees_chat(lab):
    assert "a.cha, line 2" in lab.refusal({"a.cha": "@Begin\n*PAR:\t1:00:03 the lad ."})


def test_speech_under_an_empty_elan_tier_is_read(lab):
    slot = '<TIME_SLOT TIME_SLOT_ID="t" TIME_VALUE="0"/>'
    parent = '<ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="t"/>'
    child = f'<A ANNOTATION_REF="a"><ANNOTATION_VALUE>{SAID}</ANNOTATION_VALUE></A>'
    tiers = f'<TIER TIER_ID="PAR">{parent}</TIER><TIER TIER_ID="x" PARENT_REF="PAR">{child}</TIER>'
    assert lab.texts({"a.eaf": f"<D>{slot}{tiers}</D>"}) == {"a": SAID}


def test_chats_symbols_do_not_make_a_short_file_another_encoding(lab):
    chat = "*PAR:\tthe \u21abl-l\u21ablad [/] [* s:r] o\u2260ver +//."
    assert lab.texts({"a.cha": chat}) == {"a": "the l-l lad over."}
