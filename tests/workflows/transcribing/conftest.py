from pathlib import Path

import pytest

from deltaknn_cli.core.recognition import RecognisedSpeech, RecognisedWord, UnusableRecordingError
from deltaknn_cli.workflows.transcribing.transcribe import Transcriber

INTERVIEW = """\
1 0.5 Tell me what you see.
2 4 Well, um, a boy
2 7 falls.
1 9 Anything else?
2 12 The the sink overflows.
2 14.75 I think Mary waves.
"""


class ScriptedRecogniser:
    """A recording is a text file: on each line a voice, a time, and words of half a second each."""

    def __init__(self):
        self.heard = []
        self.before = lambda path: None

    def hear(self, path, progress, description):
        self.before(path)
        self.heard.append(path.name)
        words, warnings = [], []
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("!"):
                warnings.append(line[1:])
                continue
            voice, start, *texts = line.split()
            for number, text in enumerate(texts):
                at = float(start) + number / 2
                words.append(RecognisedWord(at, at + 0.5, text.strip("_"), int(voice)))
        if not words:
            raise UnusableRecordingError(f"{path} holds no speech.")
        words.sort(key=lambda word: word.start)
        return RecognisedSpeech(tuple(words), "whisper-small", "eng", False, tuple(warnings))


def record(name, script=INTERVIEW):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(script, encoding="utf-8")
    return name


@pytest.fixture
def recogniser(cli, tmp_path, monkeypatch):
    """Puts a scripted recogniser in place of the real one."""
    for name in ("small", "base"):
        folder = tmp_path / f"home/checkpoints/openai--whisper-{name}"
        folder.mkdir(parents=True)
        (folder / "config.json").write_text("{}")
    monkeypatch.setattr(Transcriber, "_recogniser", scripted := ScriptedRecogniser())
    return scripted
