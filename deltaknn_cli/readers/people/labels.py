"""One diagnosis, and its label, from all that options, tables, headers and folders claim."""

import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.task import Task, fold
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.cleaning import STRAIGHT_APOSTROPHES, is_blank
from deltaknn_cli.readers.contents import DocumentEntry, LabelClaim, LabelSource
from deltaknn_cli.readers.options import ReadOptions

_OTHER_DIAGNOSIS = re.compile(
    r"[a-z]{0,3}(?:mci|ftd|ppa)s?|dlb|lbd|pdd|scd|stroke|depression|aphasia|adrd"
    r"|(?:mildcognitive|subjectivecognitive|vascular|frontotemporal|lewy|parkinson)[a-z']*"
)
_QUALIFIED = re.compile(r"(?:no[nt]?|without)?[-+?]*(.+?)(?:[-+?]*|neg(?:ative)?|pos(?:itive)?)")
# The most exact wording is kept: Pitt's header says `PossibleAD` in the folder `Dementia`.
_WORDING = (
    LabelSource.NAMED_TABLE,
    LabelSource.TABLE,
    LabelSource.FILE,
    LabelSource.OPTION,
    LabelSource.FOLDER,
)


class Diagnosis(NamedTuple):
    """A document's label, and its diagnosis as it was written."""

    label: str | None = None
    written: str | None = None
    overruled: str | None = None
    """What it corrects, if it does."""


def is_bare_code(value: str) -> bool:
    pattern = r"[-+]?\d+(?:[.,]\d+)?|true|false|yes|no|(?:un)?checked"
    return bool(re.fullmatch(pattern, value, re.IGNORECASE))


def _key(value: str) -> str:
    """The key by which a diagnosis is looked up. A spreadsheet may write the code 1 as `1.0`."""
    plain = unicodedata.normalize("NFKC", value).translate(STRAIGHT_APOSTROPHES)
    return fold(re.sub(r"^(-?\d+)[.,]0+$", r"\1", plain))


def mapping_of(task: Task, documents: Iterable[Document]) -> dict[str, str | None]:
    """The earlier `--map`, as shown by stored diagnoses whose label is not the task's.

    Bare codes are left out, since the next table may mean something else by them.
    """
    labels = defaultdict(set)
    for document in documents:
        if document.diagnosis and not is_bare_code(document.diagnosis):
            labels[_key(document.diagnosis)].add(document.label)
    agreed = {
        written: its_labels.pop() for written, its_labels in labels.items() if len(its_labels) == 1
    }
    # A stored `AD-` with the label of `AD` was misread, and is no answer of the user's.
    return {
        written: to
        for written, to in agreed.items()
        if to != task.label_spelt(written)
        and (not to or to != task.label_spelt(written.strip("-")))
    }


class Labeller:
    """Decides each document's label from what flags, tables, headers and folders claim."""

    def __init__(self, task: Task, options: ReadOptions, folders: Collection[str] = ()) -> None:
        """`folders` are the names of those that the user pointed at, and of those around them."""
        self._task, self._options, self._given_folders = task, options, folders
        self._key = cache(_key)
        self._spelt = cache(lambda value: task.label_spelt(_key(value)))
        self.is_diagnosis = cache(self._is_diagnosis)
        self._mapping = dict(options.known.mapping)
        for old, new in options.mapping.items():
            unlabelled = not task.label_spelt(new) and fold(new) in ("", "none")
            self._mapping[_key(old)] = (
                None if unlabelled else self._required_label(new, f"--map {old}=")
            )
        self._mapped_earlier = options.known.mapping.keys() - set(map(_key, options.mapping))
        self._for_all = []
        if options.label is not None:
            if not self.is_diagnosis(options.label):
                self._required_label(options.label, "--label ")
            self._for_all = [LabelClaim(options.label, "--label", LabelSource.OPTION)]

    def folder_claims(self, folders: Sequence[str]) -> list[LabelClaim]:
        """The label that a file's folders claim.

        Only the innermost counts: `dementia/controls` holds controls.
        """
        named = [name for name in folders if self.is_diagnosis(name)]
        return [LabelClaim(name, "the folder name", LabelSource.FOLDER) for name in named[-1:]]

    def unmapped_codes(self, entries: Sequence[DocumentEntry]) -> list[DeltaKnnError]:
        codes: dict[str, set[str]] = defaultdict(set)
        for claim in {claim for entry in entries for claim in entry.claims}:
            if is_bare_code(claim.value) and not self._is_settled(claim.value):
                codes[claim.where].add(claim.value)
        maps = ", ".join(f"--map CODE={label}" for label in self._task.labels)
        return [
            DeltaKnnError(
                f"The codes {some(sorted(values))} in {where} cannot be read as labels.",
                f"Say what each means with {maps} or --map CODE=none.",
            )
            for where, values in sorted(codes.items())
        ]

    def diagnosis(self, entry: DocumentEntry) -> Diagnosis:
        claims = [claim for claim in (*entry.claims, *self._for_all) if not is_blank(claim.value)]
        stored = self._options.known.documents.get(entry.id)
        rank = max((claim.origin for claim in claims), default=LabelSource.FOLDER)
        is_told = rank >= LabelSource.NAMED_TABLE
        is_corrected = entry.id in self._options.known.corrected
        if stored and is_corrected and not (is_told and self._options.correcting):
            return self._as_corrected(entry, stored, [c for c in claims if c.origin == rank])
        if stored and stored.label and all(map(self._is_unknown_folder, claims)):
            return Diagnosis(stored.label, stored.diagnosis) if claims else Diagnosis()
        kept = self._prevailing(claims, rank)
        if not kept:
            return Diagnosis()
        label = self._label(entry, kept)
        written = min(
            kept, key=lambda c: (self._meaning(c.value) != label, _WORDING.index(c.origin))
        ).value
        if rank is LabelSource.OPTION and len(kept) == 1:
            # Another task may tell `MCI` from the label that it is given here.
            names = (claim.value for claim in claims if self._gives_way(claim, {label}))
            written = next((name for name in names if not self._singular(name)), written)
        if self._key(written) in self._mapped_earlier:
            entry.guesses["mapping"] = f"{written}={label or 'none'}, as given earlier"
        if stored and rank is LabelSource.FOLDER and label and label == stored.label:
            return Diagnosis(
                label, written if self._options.correcting else stored.diagnosis or written
            )
        others = [
            claim.value
            for claim in claims
            if self._meaning(claim.value) != label
            and not (claim in kept or self._is_unknown_folder(claim))
        ]
        if stored and self._options.correcting and is_told and stored.label != label:
            others += filter(None, [stored.diagnosis or stored.label])
        corrects = others and (is_told or (self._options.correcting and rank is LabelSource.TABLE))
        return Diagnosis(label, written, others[-1] if corrects else None)

    def _prevailing(self, claims: list[LabelClaim], rank: LabelSource) -> list[LabelClaim]:
        top = [claim for claim in claims if claim.origin == rank]
        meanings = {self._meaning(claim.value) for claim in top}
        if self._options.correcting and rank >= LabelSource.TABLE:
            return (
                top
                if rank is LabelSource.OPTION
                else [c for c in claims if self._meaning(c.value) in meanings]
            )
        # A `Dementia` folder also holds MCI and other diagnoses, so it cannot speak for them.
        if any(self._is_beyond_folders(claim) for claim in claims):
            claims = [claim for claim in claims if claim.origin is not LabelSource.FOLDER]
        if rank is LabelSource.NAMED_TABLE and meanings - {None}:
            claims = [claim for claim in claims if self._is_settled(claim.value)]
        if rank is LabelSource.OPTION:
            claims = [claim for claim in claims if not self._gives_way(claim, meanings)]
        return claims

    def _gives_way(self, claim: LabelClaim, labels: Collection[str | None]) -> bool:
        """Whether a folder's claim yields to --label.

        --label says what a folder's unknown name means, but not that of `MCI` further down.
        """
        if not self._is_unknown_folder(claim):
            return False
        if singular := self._singular(claim.value):
            return singular in labels
        return claim.value in self._given_folders

    def _is_unknown_folder(self, claim: LabelClaim) -> bool:
        return claim.origin is LabelSource.FOLDER and not self._is_settled(claim.value)

    def _singular(self, value: str) -> str | None:
        return self._spelt(value[:-1]) if len(value) > 2 and value.endswith("s") else None

    def _is_beyond_folders(self, claim: LabelClaim) -> bool:
        is_other = not self._spelt(claim.value) or _OTHER_DIAGNOSIS.fullmatch(fold(claim.value))
        return claim.origin not in (LabelSource.FOLDER, LabelSource.OPTION) and bool(is_other)

    def _label(self, entry: DocumentEntry, claims: list[LabelClaim]) -> str | None:
        labels = {self._meaning(claim.value) for claim in claims}
        if len(labels - {None}) > 1:
            sides = dict.fromkeys(f"{claim.where} says {claim.value}" for claim in claims)
            raise DeltaKnnError(
                f"The labels of {entry.id} ({entry.source}) disagree: {some(list(sides))}.",
                "Correct the wrong one, or add --replace to let --label or a table of labels "
                "overrule the rest. Of two columns, --label-column chooses one.",
            )
        for value in {claim.value for claim in claims if not self._is_settled(claim.value)}:
            is_short = len(value.split()) <= 6 and len(value) <= 60
            entry.warn(
                f"{repr(value) if is_short else 'A long value'} is neither "
                f"{' nor '.join(self._task.labels)}. Until "
                f"--map {shlex.quote(value) if is_short else 'OLD'}=LABEL says which it is, "
                "there is no label"
            )
        if None in labels:
            return None
        entry.guesses["label source"] = " and ".join(dict.fromkeys(c.where for c in claims))
        return labels.pop()

    def _as_corrected(
        self, entry: DocumentEntry, stored: Document, claims: list[LabelClaim]
    ) -> Diagnosis:
        written = stored.diagnosis or ""
        label = self._meaning(written) if self._is_settled(written) else stored.label
        entry.guesses["label source"] = "an earlier correction, which `deltaknn changes` shows"
        for claim in claims:
            if claim.origin >= LabelSource.TABLE and self._meaning(claim.value) != label:
                entry.warn(
                    f"An earlier correction is kept, though {claim.where} says otherwise. To "
                    "change it, give --label or --labels with --replace"
                )
        return Diagnosis(label, stored.diagnosis)

    def _is_diagnosis(self, value: str) -> bool:
        """Whether a value is a diagnosis.

        `ADs`, `AD-` and `no dementia` are diagnoses too, but only --map can say which.
        """
        match = _QUALIFIED.fullmatch(key := self._key(value)[:100])
        bare = match[1] if match and len(match[1]) > 1 else key
        is_other = any(map(_OTHER_DIAGNOSIS.fullmatch, (key, bare)))
        return bool(
            self._is_settled(value) or self._singular(value) or self._spelt(bare) or is_other
        )

    def _meaning(self, value: str) -> str | None:
        return self._mapping.get(self._key(value), self._spelt(value))

    def _is_settled(self, value: str) -> bool:
        return self._key(value) in self._mapping or self._spelt(value) is not None

    def _required_label(self, spelling: str, option: str) -> str:
        if (label := self._spelt(spelling)) is None:
            raise UsageError(
                f"{option}{spelling} names no label of the task {self._task.name}.",
                f"Use {' or '.join(self._task.labels)}.",
            )
        return label
