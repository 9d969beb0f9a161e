"""Sets of transcripts that may be one person's, going by their names, folders or texts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TypeVar

from deltaknn_cli.core.codes import (
    code_key,
    has_digit,
    is_occasion,
    is_site_or_year,
    leading_codes,
    read_name,
    words_in,
)
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.people.corpora import may_be_a_person, person_folder
from deltaknn_cli.readers.people.near_copies import near_copies

MOST_OF_A_PERSON = 12
MOST_SITES = 10
"""So many sets that are named alike may be people, however large they are."""
FEW = 4
"""A name or folder with no number may be a person's if there are over so many, with this few."""

People = Mapping[str, Sequence[Document]]
"""The documents of each participant, as far as they have been grouped."""
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Lookalikes:
    """Participants whose transcripts may all be by one person."""

    participants: Sequence[str]
    code: str
    """What they are all called, if they are one."""
    is_sure: bool = False


class LookalikeFinder:
    """Finds participants who may be one person, with a method for each sign of that."""

    def __init__(self, is_diagnosis: Callable[[str], bool]) -> None:
        self._is_diagnosis = is_diagnosis

    def by_visit(self, people: People) -> Iterator[Lookalikes]:
        """Names that differ in their visit: `7_pre` and `7_post`, or `S001` and `S001 - Copy`."""
        sets = grouped(people, lambda name: self._code(name) if _is_open(people[name]) else name)
        sets = {code: names for code, names in sets.items() if self._may_be_a_code(code)}
        has_several = sum(len(names) > 1 for names in sets.values()) > 1
        for code, names in sets.items():
            parts = [read_name(name) for name in names if name != code]
            are_plain = all(part.is_plainly_a_visit or not part.visit for part in parts)
            if len(names) == 1:
                # So a later visit, in this dataset or another, finds the first under their code.
                if parts and parts[0].is_plainly_a_visit and has_digit(code):
                    yield Lookalikes(names, code, is_sure=True)
            elif has_digit(code) or has_several or (are_plain and len(names) <= FEW):
                is_sure = (
                    are_plain
                    and len({part.rest.casefold() for part in parts if part.visit}) <= 1
                    and len(names) <= MOST_OF_A_PERSON
                    and not _contradict([document for name in names for document in people[name]])
                )
                yield Lookalikes(names, code, is_sure)

    def by_number(self, people: People) -> Iterator[Lookalikes]:
        """Names that start with one number: `S12a` and `S12b`.

        In `01-007a`, the first number is too common to be the person's.
        """
        codes = {
            name: leading_codes(read_name(name).code)
            for name in people
            if not _is_numbered_row(people[name])
        }
        for depth in range(max(map(len, codes.values()), default=0)):
            names = (name for name in codes if len(codes[name]) > depth)
            sets = grouped(names, lambda n: (codes[n][depth], *self._diagnoses(n)))  # noqa: B023
            for family in grouped(sets, lambda key: _shape(key[0])).values():
                sizes = [len(sets[key]) for key in family]
                if len(family) == 1 and _are_serial(family[0][0], sets[family[0]]):
                    continue
                if max(sizes) > MOST_OF_A_PERSON and sum(size > 1 for size in sizes) < MOST_SITES:
                    continue
                for key in family:
                    codes |= {name: [] for name in sets[key]}
                    code = key[0] if not key[1:] else _common_code(key[0], key[1:])
                    yield from _with_an_open_one(sets[key], code, people)

    def by_ending(self, people: People) -> Iterator[Lookalikes]:
        """Names that end in one code: `story_S01` and `recall_S01`.

        Two sites that each have a `01` differ in their labels.
        """
        words = {name: words_in(name) for name in people if not self._diagnoses(name)}
        coded = (
            n
            for n, its_words in words.items()
            if its_words and has_digit(its_words[-1]) and not has_digit("".join(its_words[:-1]))
        )
        sets = grouped(coded, lambda name: words[name][-1])
        sets = {
            code: names for code, names in sets.items() if len({tuple(words[n]) for n in names}) > 1
        }
        documents = [
            [document for name in names for document in people[name]] for names in sets.values()
        ]
        if any(map(_contradict, documents)):
            return
        labels = {document.label for group in documents for document in group} - {None}
        for code, names in sets.items():
            is_known = code in names and not _is_open(people[code])
            is_telling = is_known or not code.isdigit() or (len(sets) > FEW and len(labels) > 1)
            if (
                is_telling
                and not is_occasion(code)
                and not any(_is_numbered_row(people[n]) for n in names)
            ):
                yield from _with_an_open_one(names, code, people)

    def by_word(self, people: People) -> Iterator[Lookalikes]:
        """Names that start with one word, as `anna_1` and `anna_2` do, beside several such sets."""
        endings = {name: words[-1] for name in people if len(words := words_in(name)) > 1}
        sets = grouped(endings, lambda name: name[: name.rindex(endings[name])].strip(" _-."))
        sets = {
            code: names
            for code, names in sets.items()
            if len(names) > 1 and not has_digit(code) and self._may_be_a_code(code)
        }
        used = {endings[name].casefold() for names in sets.values() for name in names}
        if len(sets) > FEW >= len(used) and not any(map(self._is_diagnosis, used)):
            for code, names in sets.items():
                yield from _with_an_open_one(names, code, people)

    def by_diagnosis(self, people: People) -> Iterator[Lookalikes]:
        """Names that differ in their diagnosis: `HC_07_v1` and `AD_07_v2`.

        Groups that number their own people would share a visit.
        """
        named = (name for name in people if has_digit(name) and self._diagnoses(name))
        for code, names in grouped(named, self._without_diagnoses).items():
            ids = [{document.transcript.id for document in people[name]} for name in names]
            visits = [{read_name(id_).visit.casefold() for id_ in its_ids} for its_ids in ids]
            if "" not in (every := set().union(*visits)) and len(every) == sum(map(len, visits)):
                yield from _with_an_open_one(names, code, people)

    def by_folder(self, people: People) -> Iterator[Lookalikes]:
        """Files in one person's folder: `p07/REC0012` and `p07/REC0013`, or under a name."""
        folders = defaultdict[PurePath, list[str]](list)
        files = (
            (name, document) for name in people for document in people[name] if document.is_a_file
        )
        for path, in_folder in grouped(files, lambda pair: _folder_of(pair[1].file)).items():
            folders[person_folder(PurePath(path))] += [name for name, _ in in_folder]
        sets = {folder: list(dict.fromkeys(names)) for folder, names in folders.items()}
        coded = [folder for folder in sets if may_be_a_person(folder.name)]
        others = [f for f in sets if not has_digit(f.name) and self._may_be_a_code(f.name)]
        for family, fewest, most in ((coded, 1, MOST_OF_A_PERSON), (others, FEW, FEW)):
            sizes = [len(sets[folder]) for folder in family]
            are_many = family is coded and len(sizes) >= MOST_SITES
            if len(sizes) > fewest and (max(sizes) <= most or are_many):
                for folder in family:
                    yield from _with_an_open_one(sets[folder], folder.name, people)

    def by_spelling(self, people: People) -> Iterator[Lookalikes]:
        """Codes that differ in their spelling: `007`, and `7` as a spreadsheet saves it."""
        for names in grouped(people, code_key).values():
            if len(names) > 1:
                yield Lookalikes(names, max(sorted(names), key=len))

    def by_text(self, people: People) -> Iterator[Lookalikes]:
        documents = [(name, document) for name in people for document in people[name]]
        sets = {name: {name} for name in people}
        for one, two in near_copies([document.transcript.text for _, document in documents]):
            first, second = sorted((sets[documents[n][0]] for n in (one, two)), key=len)
            second |= first
            sets |= dict.fromkeys(first, second)
        for names in map(
            sorted, {id(group): group for group in sets.values() if len(group) > 1}.values()
        ):
            labels = [{document.label for document in people[name]} - {None} for name in names]
            agree = not any(labels) or bool(set.intersection(*filter(None, labels)))
            code = min(names, key=lambda name: (_is_open(people[name]), len(name)))
            yield Lookalikes(names, code, agree and len(names) <= MOST_OF_A_PERSON)

    def _code(self, name: str) -> str:
        """The code in a name, with its diagnosis. `01_v1_AD` and `01_v1_HC` are two people."""
        parts = read_name(name)
        return "_".join((parts.code, *self._diagnoses(parts.rest)))

    def _may_be_a_code(self, code: str) -> bool:
        is_a_group = is_site_or_year(code) or (not has_digit(code) and self._diagnoses(code))
        return bool(code) and not is_a_group

    def _diagnoses(self, name: str) -> list[str]:
        """The diagnoses in a name. A single letter is as likely to be an initial."""
        words = (word for word in words_in(name) if len(word) > 1 and word.isalpha())
        return list(filter(self._is_diagnosis, words))

    def _without_diagnoses(self, name: str) -> str:
        return "_".join(word for word in words_in(name) if word not in self._diagnoses(name))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    sets = defaultdict(list)
    for item in items:
        sets[key(item)].append(item)
    return dict(sets)


def _with_an_open_one(names: Sequence[str], code: str, people: People) -> Iterator[Lookalikes]:
    """The set without the participants whom a table or a pattern tells apart."""
    names = [name for name in names if name == code or _is_open(people[name])]
    if len(names) > 1:
        yield Lookalikes(names, code)


def _is_open(documents: Sequence[Document]) -> bool:
    return not any(document.given_participant for document in documents)


def _is_numbered_row(documents: Sequence[Document]) -> bool:
    """Whether the id was made from a table's name and a row's number."""
    first = documents[0]
    return not first.is_a_file and first.transcript.id.startswith(f"{PurePath(first.file).stem}-")


def _contradict(documents: Sequence[Document]) -> bool:
    """Whether they have two sexes, or two labels at one visit."""
    sexes = {document.transcript.metadata.get("sex") for document in documents} - {None}
    visits = grouped(documents, lambda document: read_name(document.transcript.id).visit)
    labels = ({document.label for document in at_visit} - {None} for at_visit in visits.values())
    return len(sexes) > 1 or any(len(at_visit) > 1 for at_visit in labels)


def _are_serial(code: str, names: Collection[str]) -> bool:
    """Whether a code is only the study's prefix.

    Where all are `ADNI3_001` and so on, the first number is the study's.
    """
    rests = [name.removeprefix(code) for name in names]
    return all(map(has_digit, rests)) and (
        len(names) > FEW or all(sum(map(str.isdigit, rest)) > 1 for rest in rests)
    )


def _common_code(code: str, diagnoses: Iterable[str]) -> str:
    return "_".join((code, *(word for word in diagnoses if word not in words_in(code))))


def _shape(code: str) -> str:
    return "".join(filter(str.isalpha, code))


def _folder_of(file: str) -> str:
    """A file's folder, as text, since paths are slow to make."""
    return file[: max(file.rfind("/"), file.rfind("\\"), 0)]
