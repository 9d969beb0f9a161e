"""The texts that the training texts can speak for. Any other gets no verdict, or a caution."""

from collections.abc import Sequence

import scipy

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import unfamiliar_source
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.explaining.norms import TrainingNorms, has_fillers
from deltaknn_cli.methods.language.lexicon import other_language, tokenize
from deltaknn_cli.methods.profiling.samples import samples_of

LENGTH_FACTOR = 2
ENOUGH_WORDS = 8
"""This many words are always enough for a verdict, as a very impaired speaker says little."""
WORDS_OF_TALK = 20
IMPLAUSIBLE = 0.01
TASK_NAMES = {"cookie": "a Cookie Theft description"}
"""By the task's gem."""


def reasons_to_withhold(
    transcripts: Sequence[Transcript], norms: TrainingNorms, task: Task
) -> list[str | None]:
    """For each text, why no verdict on it would mean anything, if none would."""
    tidied = _typed_without_fillers(transcripts, norms)
    return [
        _out_of_scope(text.text, norms, task) or (None if has_fillers(text) else tidied)
        for text in transcripts
    ]


def cautions(transcript: Transcript, norms: TrainingNorms) -> list[str]:
    """The ways in which a text is unlike the training texts, short of getting no verdict."""
    notes, count = unfamiliar_source(transcript, norms.sources), len(tokenize(transcript.text))
    low, high = norms.lengths or (count, count)
    if not low / LENGTH_FACTOR <= count <= high * LENGTH_FACTOR:
        notes.append(
            f"This text is much {'shorter' if count < low else 'longer'} than the training "
            f"texts: it has {count} words, and most of theirs have {low:.0f} to {high:.0f}."
        )
    if norms.without_fillers and not has_fillers(transcript):
        notes.append(
            "This text has no fillers, such as uh or um, which the training texts have. If they "
            "were left out in typing, the speaker looks more fluent than they are."
        )
    return notes


def _out_of_scope(text: str, norms: TrainingNorms, task: Task) -> str | None:
    if norms.lengths is None:
        return None
    words, (low, high) = tokenize(text), norms.lengths
    # To name only two animals is a result.
    if len(words) < min(low / LENGTH_FACTOR, ENOUGH_WORDS) and not task.list_of:
        return (
            f"this text is far too short, with {len(words)} word{'s' * (len(words) != 1)} where "
            f"most training texts have {low:.0f} to {high:.0f}"
        )
    if other_language(words, norms.languages):
        return "this text is in another language than the training texts"
    if task.list_of and _is_no_list(text, task):
        return "this does not look like a list of such words"
    if norms.topic and norms.topic.excludes(text, task):
        if name := TASK_NAMES.get(task.gem):
            return f"this does not look like {name}"
        return "this text is about something other than the training texts are"
    return None


def _is_no_list(text: str, task: Task) -> bool:
    """Someone who cannot think of a word says so, but in far fewer words than a description has."""
    [sample] = samples_of([Transcript("", text, "")], task, None)
    named = sum(item.counted in ("correct", "repeat") for item in sample.items)
    return sample.has_a_list and len(sample.words) >= WORDS_OF_TALK * max(named, 2)


def _typed_without_fillers(transcripts: Sequence[Transcript], norms: TrainingNorms) -> str | None:
    """A reason to withhold, if more of these texts lack fillers than the most fluent label's do."""
    if norms.without_fillers is None:
        return None
    without, texts = norms.without_fillers
    count = sum(not has_fillers(text) for text in transcripts)
    chance = scipy.stats.betabinom.sf(count - 1, len(transcripts), without + 1, texts - without + 1)
    if chance >= IMPLAUSIBLE:
        return None
    return (
        f"{count} of these {len(transcripts)} texts have no fillers, such as uh or um, so they "
        "seem to have been left out in typing, and the training texts have them"
    )
