"""Who is who: transcripts that are plainly one person's are grouped, and the rest is asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.codes import read_name, words_in
from deltaknn_cli.core.errors import Choice, Doubt, some
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.options import Assumption, ReadOptions, SamePersonSign
from deltaknn_cli.readers.people.fact_values import iso_date
from deltaknn_cli.readers.people.lookalikes import LookalikeFinder, Lookalikes, grouped
from deltaknn_cli.readers.people.name_patterns import pattern_for_visits
from deltaknn_cli.readers.people.visits import visit_in

SIGNS: dict[SamePersonSign, str] = {
    "names": "their names are alike",
    "folders": "they share a folder",
    "spellings": "their codes differ only in zeros, capitals or punctuation",
    "texts": "their texts are nearly the same",
}
SHOWN_SETS = 3


class ParticipantGrouping:
    """Groups a dataset's documents by participant.

    It starts afresh each time, so that the order in which files arrive makes no difference.
    """

    def __init__(
        self,
        read: Sequence[Document],
        options: ReadOptions,
        is_diagnosis: Callable[[str], bool],
        asks: bool = True,
    ) -> None:
        """Unless it `asks`, what is in doubt stays apart."""
        self._options, self._is_diagnosis, self._asks = options, is_diagnosis, asks
        self._read = {document.transcript.id: document for document in read}
        self._documents = _with_their_groups(
            {**options.known.documents, **self._read}, is_diagnosis
        )
        self._people = grouped(
            self._documents.values(), lambda d: d.given_participant or d.transcript.id
        )
        self._respelt: dict[str, str] = {}
        self._visits: dict[str, str] = {}
        self._signs: dict[str, SamePersonSign] = {}
        self._unsure: dict[SamePersonSign, list[list[str]]] = {sign: [] for sign in SIGNS}
        finder = LookalikeFinder(is_diagnosis)
        for sign, finders in zip(
            SIGNS,
            (
                (
                    finder.by_visit,
                    finder.by_number,
                    finder.by_ending,
                    finder.by_word,
                    finder.by_diagnosis,
                ),
                (finder.by_folder,),
                (finder.by_spelling,),
                (finder.by_text,),
            ),
            strict=True,
        ):
            for find in finders:
                self._merge(
                    sign, [alike for alike in find(self._people) if self._takes(sign, alike)]
                )
        self._participants = {
            document.transcript.id: name
            for name, documents in self._named().items()
            for document in documents
        }

    @property
    def read(self) -> tuple[Document, ...]:
        return tuple(self._settled(self._documents[id_]) for id_ in self._read)

    @property
    def regrouped(self) -> tuple[Document, ...]:
        """Stored documents that were not read, and now have another participant."""
        others = (document for id_, document in self._documents.items() if id_ not in self._read)
        moved = (
            d for d in others if self._participants[d.transcript.id] != d.transcript.participant
        )
        return tuple(map(self._settled, moved))

    @property
    def guesses(self) -> Iterator[Assumption]:
        shown = {*self._read, *(document.transcript.id for document in self.regrouped)}
        for sign, ids in grouped(
            sorted(shown & self._signs.keys()), self._signs.__getitem__
        ).items():
            example = f"such as {self._participants[ids[0]]} for {ids[0]}"
            yield Assumption("participant", f"from the {sign}, {example}", tuple(ids))

    @property
    def doubts(self) -> Iterator[Doubt]:
        for sign, sets in self._unsure.items():
            if not sets:
                continue
            lines = [f"\n  {some(ids, 4)}" for ids in sets[:SHOWN_SETS]]
            lines += [f"\n  and {len(sets) - SHOWN_SETS} more such sets"] * bool(sets[SHOWN_SETS:])
            yield Doubt(
                f"These may be by one person, as {SIGNS[sign]}. One person who is counted as "
                f"several makes results look better than they are.{''.join(lines)}",
                [
                    Choice("each set is one person's", "same-person", sign),
                    Choice("they are by different people", "different-people", sign),
                ],
                self._otherwise(sign, sets[0]),
            )

    def _otherwise(self, sign: SamePersonSign, ids: Sequence[str]) -> str:
        table = "If only some are, give --labels a table with the columns id and participant."
        if sign == "texts":
            return "If one has the wrong text or the wrong label, correct it or leave it out."
        if sign == "spellings":
            return "If only some are, spell each person's code in one way."
        pattern = pattern_for_visits(ids, self._is_diagnosis, self._options.gem)
        pattern = "{participant}/*" if sign == "folders" else pattern
        return f"{table} Or say what each part of a name is, as in --name-pattern '{pattern}'."

    def _takes(self, sign: SamePersonSign, alike: Lookalikes) -> bool:
        """Whether to treat a set as one person's.

        A set in doubt is taken for now, so that no later sign asks about it again.
        """
        options = self._options
        if sign in options.different_people:
            # Saying so of `01-001` and `01-002` does not part `01-001_pre` from `01-001_post`.
            return alike.is_sure and sign == "names"
        if alike.is_sure or sign in options.same_person:
            return True
        ids = [
            document.transcript.id for name in alike.participants for document in self._people[name]
        ]
        if not options.with_labels:
            # It costs a verdict little to do without someone's examples, so nothing is asked.
            return not options.known.documents.keys().isdisjoint(ids)
        self._unsure[sign].append(sorted(ids))
        return self._asks

    def _merge(self, sign: SamePersonSign, sets: Iterable[Lookalikes]) -> None:
        for alike in sets:
            for name in alike.participants:
                if name == alike.code or name not in self._people:
                    continue
                documents = self._people.pop(name)
                self._people.setdefault(alike.code, []).extend(documents)
                for document in documents:
                    id_ = document.transcript.id
                    self._signs.setdefault(id_, sign)
                    if sign == "names":
                        self._visits.setdefault(id_, visit_in(id_, alike.code))
                    elif sign == "spellings" and document.given_participant:
                        self._respelt[id_] = alike.code

    def _named(self) -> dict[str, list[Document]]:
        """The documents of each participant.

        `classify` changes nothing that is stored, so its files take a stored participant.
        """
        stored = self._options.known.documents
        if self._options.with_labels:
            return self._people
        named: dict[str, list[Document]] = {}
        for name, documents in self._people.items():
            known = (stored[d.transcript.id] for d in documents if d.transcript.id in stored)
            code = next((document.transcript.participant for document in known), name)
            is_given = any(d.given_participant for d in documents if d.transcript.id in self._read)
            named.setdefault(name if is_given and len(documents) == 1 else code, []).extend(
                documents
            )
        return named

    def _settled(self, document: Document) -> Document:
        transcript = document.transcript
        id_, metadata = transcript.id, transcript.metadata
        if self._participants[id_] == transcript.participant and id_ not in self._visits:
            return document
        if visit := self._visits.get(id_):
            stored = self._options.known.documents.get(id_, document).transcript.metadata
            date = iso_date(visit, self._options.date_order)
            fact = "date" if date else "visit"
            metadata = {fact: stored.get(fact, date or visit), **metadata}
        return replace(
            document,
            transcript=replace(transcript, participant=self._participants[id_], metadata=metadata),
            given_participant=self._respelt.get(id_, document.given_participant),
        )


def exact_copies(read: Sequence[Document], options: ReadOptions) -> Iterator[str]:
    """The ids of the new files that are only copies, as `S001 - Copy` is."""
    stored = options.known.documents
    documents = {**stored, **{document.transcript.id: document for document in read}}
    sets = grouped(
        documents,
        lambda id_: (read_name(id_)[:3], documents[id_].transcript.text, documents[id_].label),
    )
    for ids in sets.values():
        _, *others = sorted(ids, key=lambda id_: (id_ not in stored, len(id_), id_))
        yield from (id_ for id_ in others if id_ not in stored and read_name(id_).is_copy)


def _with_their_groups(
    documents: dict[str, Document], is_diagnosis: Callable[[str], bool]
) -> dict[str, Document]:
    """Adds the group to each code, where each group numbers its own people.

    `{label}_{participant}` gives `AD_01` and `HC_01` one code, but they are two people. Nobody has
    two diagnoses at one visit, so that shows that each group numbers its own people.
    """
    groups = {
        id_: words[0]
        for id_, document in documents.items()
        if document.given_participant
        and (words := [word for word in words_in(id_) if word.isalpha() and is_diagnosis(word)])
    }
    bare = {id_ for id_ in groups if groups[id_] not in words_in(documents[id_].person)}
    visits = grouped(
        map(documents.__getitem__, bare),
        lambda document: (
            document.person,
            *map(document.transcript.metadata.get, ("visit", "date")),
        ),
    )
    clash = any(
        len({groups[d.transcript.id] for d in same_visit}) > 1 for same_visit in visits.values()
    )
    coded = {id_: f"{groups[id_]}_{documents[id_].person}" for id_ in bare}
    if not (clash or {*coded.values()} & {document.person for document in documents.values()}):
        return documents
    return documents | {id_: replace(documents[id_], given_participant=coded[id_]) for id_ in bare}
