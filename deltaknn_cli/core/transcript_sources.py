"""Whether a text was typed or recognised. A classifier learns that as readily as a disease."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.transcripts import Example, Transcript

RECOGNISER, RECORDING, PAUSES = FACTS = ("recogniser", "recording", "pause_marks")
"""Keys of metadata: the model, the hash of the audio, and whether `--pauses` marked the text."""

RECOGNISED_WORDS = "words as recognised"
TYPED, MARKED = "typed", ", with --pauses"
NOTABLE_DIFFERENCE, TELLING_DIFFERENCE = 0.1, 0.4
"""Between two labels' shares of one source. The second would alone give an AUC of 0.7."""
ONE_WAY = "A method may learn the way and not the label, so make them all in one way."


def notes_in(comments: Iterable[str]) -> dict[str, str]:
    """CHAT comments of the form `name: value`."""
    parts = (" ".join(comment.split()).partition(": ") for comment in comments)
    return {name: value for name, _, value in parts if value}


def words_digest(utterances: Iterable[tuple[str, str]]) -> str:
    """A hash of a CHAT file's speakers and words, however an editor has wrapped or timed them."""
    words = [(who.upper(), re.findall(r"[^\W\d_]+", content)) for who, content in utterances]
    return digest(words)[:16]


def provenance_facts(
    comments: Iterable[str], utterances: Iterable[tuple[str, str]]
) -> dict[str, str]:
    """What a CHAT file that `transcribe` wrote says of its origin. Other files say nothing."""
    notes = notes_in(comments)
    if not notes.keys() >= {RECOGNISER, RECORDING, RECOGNISED_WORDS}:
        return {}
    untouched = notes[RECOGNISED_WORDS] == words_digest(utterances)
    recogniser = notes[RECOGNISER] if untouched else f"{notes[RECOGNISER]}, corrected"
    return {RECOGNISER: recogniser, RECORDING: notes[RECORDING]}


def source_of(transcript: Transcript) -> str:
    """How a text was made: `typed`, which is the default, or `recognised by whisper-small`."""
    recogniser = transcript.metadata.get(RECOGNISER)
    source = f"recognised by {recogniser}" if recogniser else TYPED
    return f"{source}{MARKED}" if transcript.metadata.get(PAUSES) else source


def sources_of(transcripts: Iterable[Transcript]) -> tuple[str, ...]:
    return tuple(sorted(set(map(source_of, transcripts))))


class ConfoundedError(DeltaKnnError):
    """How a text was made gives away its label."""


def sources_differ_by_label(examples: Iterable[Example]) -> list[str]:
    """A warning, if knowing how a text was made would help to guess its label."""
    difference, problem = _difference_of_sources(examples)
    return [f"{problem} {ONE_WAY}"] if difference >= NOTABLE_DIFFERENCE else []


def require_alike_sources(examples: Collection[Example]) -> list[str]:
    """Stops where the way alone would make a good screener, and warns of a lesser difference."""
    difference, problem = _difference_of_sources(examples)
    if difference >= TELLING_DIFFERENCE:
        raise ConfoundedError(problem, ONE_WAY)
    return sources_differ_by_label(examples)


def _difference_of_sources(examples: Iterable[Example]) -> tuple[float, str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        counts[example.label][source_of(example.transcript)] += 1
    shares = (
        [tally[source] / tally.total() for tally in counts.values()]
        for source in set().union(*counts.values())
    )
    tallies = "; ".join(
        f"{label}: {some([f'{count} {source}' for source, count in tally.most_common()])}"
        for label, tally in sorted(counts.items())
    )
    problem = f"The transcripts were made in different ways for different labels ({tallies})."
    return max((max(by_label) - min(by_label) for by_label in shares), default=0), problem


def unfamiliar_source(transcript: Transcript, sources: Collection[str]) -> list[str]:
    """A warning, if a new text was not made as any of those that it is judged by."""
    if not sources or (source := source_of(transcript)) in sources:
        return []
    fix = ""
    if f"{source}{MARKED}" in sources:
        fix = " Give --pauses."
    elif source.removesuffix(MARKED) in sources:
        fix = " Leave out --pauses."
    return [
        f"This text was {source}, but the labelled ones were {' or '.join(sorted(sources))}. "
        f"The verdict may be less often right than was measured.{fix}"
    ]
