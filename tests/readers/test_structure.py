"""Typed transcripts with all that labs put around them: read exactly, or refused with the flag."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deltaknn_cli.core.errors import DeltaKnnError
from tests.readers.interview import ASKED, FIRST, PROMPTED, SAID, SECOND, spelt

DIALOGUE = spelt("{name}: {text}")
SPACED = spelt("{name}: {text}", between="\n\n")
LONG_ASK = "Now we move on to a drawing, and there is no hurry at all, so take your time."

READ = {
    "closing field": f"{DIALOGUE}Impression: probable Alzheimer disease, MMSE 18.",
    "closing score": f"{DIALOGUE}Probable Alzheimer disease, MMSE 18.",
    "closing codes": f"{DIALOGUE}MRN 4471902\nDx AD",
    "wrapped note": f"{SPACED}\nClinical picture: vague and\nempty throughout.\nReview soon.",
    "notes heading": f"{SPACED}\nObservaciones\nHabla lenta, con pausas.",
    "signature": f"{SPACED}\n[End of recording]\nParticipant: P07\nChecked by N. Vale",
    "monologue and note": f"{SAID}\nImpression: probable Alzheimer disease, MMSE 18.",
    "codes above": f"MRN 4471902\nDx AD\n\n{SAID}",
    "unknown fields": f"Vizsgálat helye: Pécs\nÉletkor: 78\n\n{SAID}\n\nAláírás: N. Vale",
    "fields as sentences": f"Lugar: consulta externa.\nMotivo: quejas de memoria.\n\n{SAID}",
    "titled": f"EASTGATE MEMORY SERVICE\nPicture description, visit 2\n=====\n{SAID}",
    "field as the body": f"Kod: 17\nWypowiedź: {SAID}",
    "introduced": f"Patient: Mrs Lee, 78 years\nExaminer: N. Vale\nPlace: ward 3\n\n{DIALOGUE}",
    "first names introduced": f"Participant: Maria\nInterviewer: Tom\n\n{DIALOGUE}",
    "legend": f"I = interviewer, P = participant\n\n{spelt('{name}: {text}', 'IP')}",
    "conventions": f"Pauses are marked with dots, and overlaps are not marked at all.\n{DIALOGUE}",
    "talkative examiner": f"Nora: {LONG_ASK} {LONG_ASK} What is there?\nEdwin: {SAID}",
    "names above": spelt("{name}\n{text}\n", ("Νόρα", "Ερμής")),
    "names and tabs": spelt("{name}\t{text}", ("Nora Vale", "Edwin")),
    "names and dashes": spelt("{name} – {text}", ("Nora", "Edwin")),
    "initials": spelt("{n:02}  {name}  {text}", ("NV", "EM")),
    "run together": spelt("{name}: {text}", ("Nora", "Edwin"), between=" "),
    "slip": DIALOGUE.replace(f"Participant: {SECOND}", f"Partcipant: {SECOND}"),
    "shortened": f"Nora Vale: {ASKED}\nEdwin Marsh: {FIRST}\nNV: {PROMPTED}\nEM: {SECOND}",
    "missing colon": DIALOGUE.replace(f"Participant: {SECOND}", f"Participant {SECOND}"),
    "stranger": DIALOGUE.replace(f"\nInterviewer: {PROMPTED}", "\nRosa: Look again.\nINV: More?"),
    "interposed": spelt("{name}: {text}", ("Nora", "Edwin")).replace("lad", "lad (Nora: mhm)"),
    "line numbers": f"1 I: {ASKED}\n2 P: Um the lad is\n3 up on a stool.\n4 {SECOND}",
    "running header": f"Eastgate study, P07\nI: {ASKED}\nP: Um the lad is\n\n- 1 -\n"
    f"\fEastgate study, P07\n\nup on a stool. {SECOND}\n\n- 2 -",
    "tasks": f"Task 1: Cookie Theft\n{DIALOGUE}\nTask 2: Animals\nParticipant: Cat, dog, hen.",
    "tasks in German": f"WORTFLÜSSIGKEIT\nProband: Hund und Katze.\n\nBILDBESCHREIBUNG\n{DIALOGUE}",
    "remarks in brackets": DIALOGUE.replace("lad", "lad [rubs chin] ((shifts)) (3 Sek.) (笑)"),
    "prosody": DIALOGUE.replace("stool", "sto::ol .hh").replace("basin", "<<p> ba↑sin>"),
    "markdown": f"# Interview 7\n**Date:** 3 May\n{spelt('**{name}:** {text}')}\n## Notes\nSlow.",
    "code with a diagnosis": spelt("{name}: {text}", ("RA", "HC-102")),
    "unknown closing field": f"{DIALOGUE}\nПримітка: зрозумів.\n\nСторінка 1 з 1",
    "form": f"Prompt: {ASKED}\n# Patient response (verbatim)\n{SAID}\n# Analysis\nSpeech is slow.",
    "report": f"Consigne\n\n{ASKED}\n\nProduction du patient\n\n{SAID}\n\nAnalyse\n\nTout va bien.",
    "protocol": f"Задание: {ASKED}\n\nОтвет\n{SAID}\n\nЗаключение\nНорма.\nВрач: Громова Т. В.",
    "initials that spell a word": spelt("{name}: {text}", ("EN", "IT")),
    "tasks as fields": f"Task: Cookie Theft\n{DIALOGUE}\nTask: Animals\nParticipant: Cat, dog.",
    "prompt in brackets": f"{FIRST} ({PROMPTED}) {SECOND}",
    "quoted": spelt("{name}「{text}」", ("山田", "佐藤")),
    "key": f"Ε: ερευνητής, Σ: συμμετέχουσα\n{spelt('{name}: {text}', 'ΕΣ')}",
    "numbered notes": f"{DIALOGUE}## 2. 검사자 소견\n발화 속도는 정상 범위임.",
    "credit": f"{SAID}\nSubtitles by the Amara.org community",
}


@pytest.mark.parametrize("name", READ)
def test_only_the_participants_words_are_left(lab, name):
    assert lab.texts({"a.txt": READ[name]})["a"] == SAID


# The text, the flag that gives the participant's words, and a line that the refusal shows.
ASKED_ABOUT = {
    "paragraph below": (f"{SPACED}\nSlow but got there.", "--leave-out notes", "Slow but"),
    "remark below": (f"{DIALOGUE}Patient was tired today.", "--leave-out notes", "was tired"),
    "formal": (f"{SAID}\n\nMarkedly impoverished narrative.", "--leave-out notes", "Markedly"),
    "diagnosis": (f"{SAID}\nConsistent with dementia.", "--leave-out diagnoses", "Consistent"),
    "note in the line": (f"{SAID} Impression: AD, MMSE 18.", "--leave-out diagnoses", "MMSE"),
    "speech above": (f"{FIRST}\nI: {PROMPTED}\nP: {SECOND}", "--keep unnamed", FIRST),
    "name left off": (DIALOGUE.replace("Participant: ", "", 1), "--keep unnamed", FIRST),
    "examiner alone named": (f"INV: {ASKED}\n{SAID}", "--keep unnamed", FIRST),
    "undiarised": (spelt("{text}"), "--leave-out prompts", ASKED),
    "brackets": (DIALOGUE.replace("stool", "(stool)"), "--keep brackets", "(stool)"),
    "loop": (f"{FIRST}\n" * 3 + SECOND, "--leave-out loops", FIRST),
    "no sign": (f"Ann: {SAID}\nJo: The jar has lost its lid today.", "--speaker a=Ann", FIRST),
    "stranger says more": (f"Participant: Okay.\nJo: {SAID}\nINV: Mhm.", "--speaker a=Jo", FIRST),
    "pesquisadora": (spelt("{name}: {text}", "PE"), "--speaker a=E", FIRST),
    "unknown parts": (f"Előzmény\nJól van ma.\n\nBeszéd\n{SAID}", "--gem 'Beszéd'", "Előzmény"),
    "couple": (
        f"Dr Lee: {ASKED}\nMr Jones: {FIRST}\nMrs Jones: {LONG_ASK}\nMr Jones: {SECOND}",
        "--speaker 'a=Mr Jones'",
        "Mrs Jones",
    ),
    "relative first": (
        f"S1: Who is with you?\nS2: {LONG_ASK * 3}\nS1: {ASKED}\nS3: {SAID}",
        "--speaker a=S3",
        FIRST,
    ),
    "next task": (
        f"{DIALOGUE}INV: Name as many animals as you can.\nParticipant: Cat.",
        "--leave-out other-tasks",
        "Cat.",
    ),
    "footnote": (f"{DIALOGUE}\n* she pointed at the girl here", "--leave-out notes", "pointed"),
    "bare event": (
        DIALOGUE.replace("stool.", "stool.\nPhone rings."),
        "--leave-out notes",
        "Phone",
    ),
    "below a gap": (f"{DIALOGUE}\nHe had come by bus.", "--leave-out notes", "by bus"),
    "title": (f"Küchenszene\n{SAID}", "--leave-out notes", "Küchenszene"),
    "polite": (f"Kérem, mondja el. {SAID}", "--leave-out prompts", "Kérem"),
    "parts": (f"PART ONE\nPAR: {SAID}\nPART TWO\nPAR: Cat.", "--gem 'PART ONE'", "PART TWO"),
}


@pytest.mark.parametrize("name", ASKED_ABOUT)
def test_a_doubt_shows_its_line_and_the_flag_that_settles_it(lab, name):
    text, flag, shown = ASKED_ABOUT[name]
    message = lab.refusal({"a.txt": text})
    assert flag in message and shown in message
    option, value = flag.removeprefix("--").split(" ", 1)
    settled = lab.texts(**{option.replace("-", "_"): value.strip("'")})
    assert settled["a"] == SAID


@pytest.mark.parametrize(
    "spoken",
    [
        "They say I have dementia, but there is a boy.\nAnd a tap.",
        "A boy and a stool and, um, 2 girls, no, 1 girl, and the\nmother.",
        "The boy is falling.\n\nHis sister wants a cookie.\n\nWater everywhere.",
        "Boy\nStool\nBoy\nStool\nWater",
        "What is this? A kitchen, I suppose. What else? A tap.",
        "Chłopiec, yyy, stoi na stołku.",
        "A boy is on a stool.\nFine.\nThe end.",
    ],
)
@pytest.mark.parametrize("above", ["", f"Examiner: {ASKED}\nPatient: "])
def test_odd_speech_is_still_speech(lab, above, spoken):
    assert lab.texts({"a.txt": above + spoken}) == {"a": " ".join(spoken.split())}


def test_several_peoples_transcripts_in_one_file_are_refused(lab):
    assert "P01, P02" in lab.refusal({"a.txt": f"ID: P01\n{DIALOGUE}\nID: P02\n{DIALOGUE}"})


NAMES = [
    *(("Interviewer", "Participant"), ("INV", "PAR"), ("I", "B"), ("Nora Vale", "Edwin Marsh")),
    *(("Speaker 1", "Speaker 2"), ("Врач", "Пациент"), ("山田", "佐藤"), ("NV", "zq07")),
]
FORMS = [
    *("{name}: {text}", "[{name}] {text}", "{name}\n{text}", "{name} - {text}", "{name}\t{text}"),
    *("[{time}] {name}: {text}", "{name}  {time}\n{text}", "{name}: {text} #{time}-4#"),
    *("{name} ({time}): {text}", "{time}\n{name}\n{text}", "**{name}:** {text}"),
]
PROMPTS = [ASKED, PROMPTED, "Mhm.", f"{LONG_ASK} {ASKED}", "Und was noch?", "Good, go on."]
ANSWERS = [
    *(FIRST, SECOND, "The mother dries a plate.", "Is that a cup?", "Oh dear.", "Two cups, no, 3."),
    *("She says: stop it.", "I can't think of the word", "Water on the floor.", "a girl a girl"),
]
EVENTS = ["", "", " [laughs]", " (hustet)", " ((points))", " [00:01:02]", " (2.5)"]
FIELDS = [
    *("Date: 3 May 2024", "Diagnosis: probable AD", "Életkor: 78", "MRN 4471902", "Dx AD"),
    *("Participant: P07", "Examiner: N. Vale", "Clinic: Eastgate", "MMSE 18/30", "-----"),
    *("COOKIE THEFT TRANSCRIPT", "Transcribed by Nora Vale", "Motivo de consulta: olvidos."),
]
NOTES = [
    *("Impression: probable Alzheimer disease, MMSE 18.", "Notes:\nTired, and slow to start."),
    *("The patient was cooperative throughout.", "Eindruck: wirkt müde.", "Page 1 of 1"),
    *("Markedly impoverished narrative.", "[End of recording]", "Signed: N. Vale", "MoCA 27"),
]


@st.composite
def transcripts(draw):
    """A file's text, and what its participant said."""
    names, form = draw(st.sampled_from(NAMES)), draw(st.sampled_from(FORMS))
    gap, is_dialogue = draw(st.sampled_from(["\n", "\n\n"])), draw(st.integers(0, 3))
    answers = [FIRST, *draw(st.lists(st.sampled_from(ANSWERS), max_size=4, unique=True))]
    lines = []
    for n, answer in enumerate(answers):
        utterance = answer + draw(st.sampled_from(EVENTS))
        utterance = re.sub(r"(?<= is) ", "\n", utterance) if draw(st.booleans()) else utterance
        turns = zip(names, (draw(st.sampled_from(PROMPTS)) if n else ASKED, utterance), strict=True)
        spoken = (form.format(name=who, text=text, time=f"00:0{n}:12") for who, text in turns)
        lines += spoken if is_dialogue else [utterance]
    head = draw(st.lists(st.sampled_from(FIELDS), max_size=4, unique=True))
    tail = draw(st.lists(st.sampled_from(NOTES), max_size=2, unique=True))
    parts = filter(None, ("\n".join(head), gap.join(lines), gap.join(tail)))
    return draw(st.sampled_from(["\n", "\n\n"])).join(parts), " ".join(answers)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(transcripts())
def test_the_participants_words_come_out_exactly_or_the_file_is_refused(lab, transcript):
    text, spoken = transcript
    try:
        assert lab.texts({"a.txt": text})["a"] == spoken
    except DeltaKnnError as refusal:
        assert re.search(r"--(keep|leave-out|speaker|gem) ", str(refusal))
