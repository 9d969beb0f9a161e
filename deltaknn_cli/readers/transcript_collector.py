"""Takes the participant's speech from parsed files and rows, a batch at a time."""

from copy import deepcopy
from dataclasses import replace

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import kind_named, library
from deltaknn_cli.readers.battery_files import (
    as_one_list,
    other_task_in,
    tasks_in,
)
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.contents import DocumentEntry, ParsedTranscript
from deltaknn_cli.readers.dialogue.batch_statistics import BatchStatistics
from deltaknn_cli.readers.dialogue.extraction import SpeechExtractor
from deltaknn_cli.readers.file_search import (
    InputFile,
)
from deltaknn_cli.readers.options import SkippedInput
from deltaknn_cli.readers.people import corpora
from deltaknn_cli.readers.strays import NonTranscriptFilter


class TranscriptCollector:
    """Holds parsed transcripts until their batch is whole, and then adds each one's speech."""

    def __init__(self, inputs: CollectedInputs) -> None:
        self._inputs, self._options = inputs, inputs.options
        self._waiting: list[tuple[SpeechExtractor, InputFile]] = []
        self._speakers: dict[str, None] = {}
        self._has_the_speaker = False
        self.without_a_task: list[str] = []

    def add(self, entry: DocumentEntry, parsed: ParsedTranscript, file: InputFile) -> None:
        entry.id = one_line(entry.id)
        if self._options.battery:
            self._add_tasks(entry, parsed, file)
            return
        extractor = self._extractor(entry, parsed, self._options.gem)
        for gem in extractor.gems:
            self._inputs.tasks_seen.add(gem, entry.source, loosely=not parsed.is_clean)
        self._waiting.append((extractor, file))

    def end_batch(self) -> None:
        """Extracts the speech of all the transcripts that are waiting.

        Files are one batch and the rows of tables another, each read in the light of its task's.
        """
        waiting, self._waiting = self._waiting, []
        for task in dict.fromkeys(extractor.entry.task for extractor, _ in waiting):
            self._extract([pair for pair in waiting if pair[0].entry.task == task])

    def check_named_speaker(self) -> None:
        """Refuses a --speaker that no file has.

        A name need only fit one file, as each participant may have their own.
        """
        if self._options.speaker and self._speakers and not self._has_the_speaker:
            raise DeltaKnnError(
                f"No transcript has the speaker {some(list(map(repr, self._options.speaker)))}, "
                f"only {some(list(self._speakers))}.",
                "Give one of these to --speaker.",
            )

    def _extractor(
        self, entry: DocumentEntry, parsed: ParsedTranscript, gem: str | None
    ) -> SpeechExtractor:
        kind = library().get(kind_named(entry.task or gem or "") or "")
        parsed = as_one_list(parsed) if kind and kind.list_of else parsed
        return SpeechExtractor(entry, parsed, replace(self._options, gem=gem, battery=()))

    def _add_tasks(self, entry: DocumentEntry, parsed: ParsedTranscript, file: InputFile) -> None:
        """Adds an entry for each of the battery's tasks that a file or a row holds."""
        battery, gems = self._options.battery, self._extractor(deepcopy(entry), parsed, "").gems
        parts = list(tasks_in(entry, gems, file, battery))
        self._waiting += [(self._extractor(part, parsed, gem), file) for part, gem in parts]
        if not parts and (other := other_task_in(gems, file)):
            self._inputs.skipped.append(
                SkippedInput(entry.source, corpora.not_in_the_battery(other))
            )
        elif not parts:
            self.without_a_task.append(entry.source)

    def _extract(self, waiting: list[tuple[SpeechExtractor, InputFile]]) -> None:
        # One recording in several formats is no sign that a line is common.
        recordings = {extractor.entry.id: extractor.turns for extractor, _ in waiting}
        batch = BatchStatistics(list(recordings.values()), self._inputs.labeller.is_diagnosis)
        in_folders = [extractor for extractor, file in waiting if file.depth]
        strays = NonTranscriptFilter(
            in_folders, batch.usual_words, self._inputs.topic, self._options
        )
        for extractor, file in waiting:
            entry = extractor.entry
            has_label_column = bool(entry.claims)
            with self._inputs.noting_errors():
                extractor.add_speech(batch)
                if reason := strays.reason_to_skip(extractor):
                    self._inputs.skipped.append(SkippedInput(entry.source, reason))
                else:
                    self._add_transcript(entry, file, has_label_column)
            self._speakers |= dict.fromkeys(
                turn.speaker for turn in extractor.turns if turn.speaker
            )
            self._has_the_speaker |= extractor.has_the_named_speaker

    def _add_transcript(
        self, entry: DocumentEntry, file: InputFile, has_label_column: bool
    ) -> None:
        if (entry.row or entry.task) and not (entry.text or entry.questions):
            self._inputs.skipped.append(SkippedInput(entry.source, "the transcript is empty"))
        elif not (entry.text or entry.questions):
            raise DeltaKnnError(
                f"{entry.source} is empty: it has no words by a participant.",
                "Fill it in or leave it out.",
            )
        elif task := self._read_name(entry):
            self._inputs.skipped.append(
                SkippedInput(entry.source, corpora.of_another_task(task, self._options.gem))
            )
        else:
            entry.claims += (
                [] if has_label_column else self._inputs.labeller.folder_claims(file.folders)
            )
            corpora.complete_transcript(entry)
            self._inputs.transcripts.append(entry)

    def _read_name(self, entry: DocumentEntry) -> str | None:
        """Applies the name pattern, and returns the file's task if that is another one.

        A dataset's pattern is for further files, not for tables or what was read without it.
        """
        stored = self._options.known.documents.get(entry.id)
        is_exempt = entry.row or (stored and stored.transcript.participant == entry.id)
        if not self._inputs.name_pattern or (is_exempt and self._options.name_pattern is None):
            return None
        return self._inputs.name_pattern.apply(entry, self._options.gem)
