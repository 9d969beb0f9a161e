"""Finds files that are no transcripts, and skipped files that may be."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from deltaknn_cli.readers.cleaning import folded_shape, folded_words, one_line, word_count
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.dialogue.batch_statistics import SEVERAL
from deltaknn_cli.readers.dialogue.extraction import SpeechExtractor
from deltaknn_cli.readers.dialogue.keywords import (
    is_ended,
    is_plain_speech,
    is_remark,
    pattern_for,
)
from deltaknn_cli.readers.file_search import CONVERTIBLE, UNKNOWN, is_named_like_notes
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.options import ReadOptions, SkippedInput
from deltaknn_cli.readers.questions import QuestionKind, UserQuestion, quoted

NO_LAYOUT = "holds no transcript in a known layout"
MOST_REMARK_WORDS = 8
LEAST_TRANSCRIPT_WORDS = 30
"""Among texts that are usually shorter, such as messages, a word or two is nothing odd."""

_PLACEHOLDER = pattern_for("placeholder", r"\W*{}\W*")
_FOR_ANY_DOCUMENT = {suffix for suffix in FORMATS if FORMATS[suffix].holds_other_documents}


class NonTranscriptFilter:
    """Tells transcripts from placeholders and other documents. `files` were found in folders."""

    def __init__(
        self,
        files: Sequence[SpeechExtractor],
        usual_words: float,
        topic: set[str],
        options: ReadOptions,
    ) -> None:
        self._strays = set(_strays(files, topic))
        self._usual_words, self._options = usual_words, options

    def reason_to_skip(self, extractor: SpeechExtractor) -> str | None:
        """Why this is no transcript, if that is sure.

        Where only the user can know, the entry gets a question and there is no reason yet.
        """
        entry = extractor.entry
        if not entry.has_speakers and _is_a_placeholder(
            entry.text, extractor.is_spoken, self._usual_words
        ):
            return "a remark or a code, and no transcript"
        for question in self._questions(extractor):
            if question.cause in self._options.leave_out:
                return f"as --leave-out {question.cause} says"
            if question.cause not in self._options.keep:
                # Its lines do not matter until it is known to be a transcript.
                entry.questions = [question]
                break
        return None

    def _questions(self, extractor: SpeechExtractor) -> Iterator[UserQuestion]:
        entry = extractor.entry
        if extractor in self._strays:
            opening = " ".join(turn.text for turn in extractor.parsed.turns[:5])
            yield UserQuestion(QuestionKind.STRAYS, entry.source, quoted(one_line(opening)))
        if extractor.parsed.may_be_cut:
            yield UserQuestion(QuestionKind.CUT, entry.source, "no @End")
        if _may_be_a_remark(entry, extractor.is_spoken, self._usual_words):
            yield UserQuestion(QuestionKind.SHORT, entry.source, quoted(entry.text))


def _is_a_placeholder(text: str, spoken: bool, usual_words: float) -> bool:
    """Whether the text is only a word such as `refused` or `-99`."""
    is_expected = spoken or usual_words >= LEAST_TRANSCRIPT_WORDS
    return is_expected and len(text) < 60 and bool(_PLACEHOLDER.fullmatch(text))


def _may_be_a_remark(entry: DocumentEntry, spoken: bool, usual_words: float) -> bool:
    """Whether a text has a few words where the others have many.

    A patient may say as little, but in a turn.
    """
    words = word_count(entry.text)
    if entry.has_speakers or not 0 < words <= MOST_REMARK_WORDS or is_plain_speech(entry.text):
        return False
    if usual_words < (2 * words if spoken else LEAST_TRANSCRIPT_WORDS):
        return False
    is_far_shorter = usual_words >= max(4 * words, 2 * MOST_REMARK_WORDS)
    return is_remark(entry.text) or (is_far_shorter and not is_ended(entry.text))


def _strays(extractors: Sequence[SpeechExtractor], topic: set[str]) -> Iterator[SpeechExtractor]:
    """Files with no turns, whose names or formats are unlike those of the others."""
    files = [extractor for extractor in extractors if not extractor.entry.row]
    paths = [extractor.entry.path for extractor in files]
    shapes = Counter(folded_shape(extractor.entry.id) for extractor in files)
    suffixes = Counter(path.suffix.lower() for path in paths)
    uncoded = sum(not re.search(r"\d", extractor.entry.id) for extractor in files)
    usual = max(shapes.values(), default=0)
    for extractor, path in zip(files, paths, strict=True):
        entry, suffix = extractor.entry, path.suffix.lower()
        if extractor.has_a_participant or extractor.parsed.transcribed:
            continue
        is_uncoded = not re.search(r"\d", entry.id) and usual >= max(SEVERAL, 3 * uncoded)
        is_rare = suffix in _FOR_ANY_DOCUMENT and 2 * suffixes[suffix] <= len(files)
        if is_uncoded or (is_rare and shapes[folded_shape(entry.id)] == 1):
            text = " ".join(turn.text for turn in extractor.turns)
            yield from (
                [extractor] if is_remark(text) or topic.isdisjoint(folded_words(text)) else []
            )


def unread_transcripts(
    skipped: Sequence[SkippedInput], entries: Sequence[DocumentEntry]
) -> Iterator[UserQuestion]:
    """Questions about skipped files that look like transcripts, of which no copy was read."""
    stems = {entry.path.stem for entry in entries} | {entry.id for entry in entries}
    shapes = {folded_shape(stem) for stem in stems if re.search(r"\d", stem)}
    for file in skipped:
        path = Path(file.path)
        is_alike = file.reason in (UNKNOWN, NO_LAYOUT) and folded_shape(path.stem) in shapes
        is_a_document = file.reason.startswith(CONVERTIBLE) and not is_named_like_notes(path)
        if (is_alike or is_a_document) and path.stem not in stems:
            yield UserQuestion(
                QuestionKind.UNREAD, file.path, file.reason.removeprefix(CONVERTIBLE)
            )
