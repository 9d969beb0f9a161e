"""Whom an ingest leaves out because they have withdrawn, and whom it must ask about."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from deltaknn_cli.core.consent import Mark, Subject, Withdrawal, Withdrawn, clues_of
from deltaknn_cli.core.errors import Choice, Doubt, some
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.options import ReadOptions


@dataclass
class Admission:
    dataset: str
    withdrawn: Withdrawn
    options: ReadOptions

    def __post_init__(self) -> None:
        self._answers: set[Mark] = set()

    @property
    def answers(self) -> Collection[Mark]:
        """What the store is to remember of --withdrawn and --namesake."""
        return self._answers

    def left_out(self, documents: Sequence[Document]) -> set[str]:
        certain, in_doubt = self._recognised(documents)
        for name, theirs in in_doubt.items():
            if name in self.options.withdrawn:
                datasets = {self.dataset}.union(*(each.datasets for each in self._like(name)))
                clues = clues_of(name, theirs, is_whole=True)
                self._answers |= set(self.withdrawn.marks_for(name, datasets, clues))
                certain += theirs
            elif name in self.options.namesake:
                self._answers |= self.withdrawn.namesake_marks(name, self._like(name))
        return {each.id for each in certain}

    def doubts(self, documents: Sequence[Document]) -> Iterator[Doubt]:
        for name, theirs in self._recognised(documents)[1].items():
            if name not in self.options.namesake:
                places = sorted(set().union(*(each.datasets for each in self._like(name))) - {""})
                yield Doubt(
                    f"The code of {some([each.id for each in theirs])} is like that of someone who "
                    f"was forgotten{f' in the dataset {some(places)}' if places else ''}, and "
                    "nothing shows whether it is the same person.",
                    [
                        Choice("it is, and must stay out", "withdrawn", name),
                        Choice("it is someone else", "namesake", name),
                    ],
                )

    def _recognised(
        self, documents: Sequence[Document]
    ) -> tuple[list[Subject], dict[str, list[Subject]]]:
        """Those who are certain, and by participant those in doubt, who are new to the dataset."""
        found = self.withdrawn.among(Subject.of(self.dataset, each) for each in documents)
        present = {each.person for each in self.options.known.documents.values()}
        in_doubt = defaultdict(list)
        for each in (*found.same_code, *found.like_code):
            if each.participant not in present:
                in_doubt[each.participant].append(each)
        return found.certain, in_doubt

    def _like(self, name: str) -> set[Withdrawal]:
        return self.withdrawn.named(name) | self.withdrawn.resembling(name)
