"""One label from all that options, tables, headers and folders claim."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.task import Task, fold
from deltaknn_cli.readers.entries import Claim, Entry, Origin
from deltaknn_cli.readers.metadata import is_blank
from deltaknn_cli.readers.options import ReadOptions

_OTHER_DIAGNOSIS = re.compile(
    r"[a-z]{0,3}(?:mci|ftd|ppa)|dlb|lbd|pdd|scd|stroke|depression|aphasia"
    r"|(?:mildcognitive|subjectivecognitive|vascular|frontotemporal|lewy|parkinson)[a-z']*"
)


def is_code(value: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+(?:[.,]\d+)?|true|false|yes|no", value, re.IGNORECASE))


def _key(value: str) -> str:
    """A spreadsheet may write the code 1 as `1.0`."""
    return fold(re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", value)))


class Labeller:
    def __init__(self, task: Task, options: ReadOptions) -> None:
        self._task = task
        self._label_spelt = cache(task.label_spelt)
        self._mapping: dict[str, str | None] = {}
        for old, new in options.mapping.items():
            unlabelled = not task.label_spelt(new) and fold(new) in ("", "none")
            self._mapping[_key(old)] = None if unlabelled else self._given(new, f"--map {old}=")
        self._for_all = []
        if options.label is not None:
            label = self._mapping.get(_key(options.label)) or self._given(options.label, "--label ")
            self._for_all = [Claim(label, "--label", Origin.OPTION)]

    def is_diagnosis(self, value: str) -> bool:
        return self._is_settled(value) or bool(_OTHER_DIAGNOSIS.fullmatch(fold(value)))

    def folder_claims(self, folders: Sequence[str]) -> list[Claim]:
        """Only the innermost counts: `dementia/controls` holds controls."""
        named = [name for name in folders if self.is_diagnosis(name)]
        return [Claim(name, "the folder name", Origin.FOLDER) for name in named[-1:]]

    def unmapped_codes(self, entries: Sequence[Entry]) -> list[DeltaKnnError]:
        codes: dict[str, set[str]] = defaultdict(set)
        for claim in (claim for entry in entries for claim in entry.claims):
            if is_code(claim.value) and not self._is_settled(claim.value):
                codes[claim.where].add(claim.value)
        return [
            DeltaKnnError(
                f"The codes {some(sorted(values))} in {where} cannot be read as labels.",
                f"Say what each means with --map CODE={self._task.positive}, "
                f"--map CODE={self._task.negative} or --map CODE=none.",
            )
            for where, values in codes.items()
        ]

    def label(self, entry: Entry) -> str | None:
        claims = [each for each in (*entry.claims, *self._for_all) if not is_blank(each.value)]
        # A `Dementia` folder also holds MCI and other diagnoses, so it cannot speak for them.
        if any(c.origin is not Origin.FOLDER and not self._spelt(c.value) for c in claims):
            claims = [claim for claim in claims if claim.origin is not Origin.FOLDER]
        if any(c.origin is Origin.LABELS_FILE and self._meaning(c) for c in claims):
            claims = [claim for claim in claims if self._is_settled(claim.value)]
        labels = {self._meaning(claim) for claim in claims}
        if len(labels - {None}) > 1:
            sides = dict.fromkeys(f"{claim.where} says {claim.value}" for claim in claims)
            raise DeltaKnnError(
                f"The labels of {entry.id} ({entry.source}) disagree: {'; '.join(sides)}.",
                "Correct the wrong one. Of two columns, --label-column chooses one.",
            )
        for value in {claim.value for claim in claims if not self._is_settled(claim.value)}:
            shown = repr(value) if len(value.split()) <= 6 and len(value) <= 60 else "A long value"
            entry.warnings.append(
                f"{shown} is neither {' nor '.join(self._task.labels)}. "
                "Until --map OLD=NEW says which it is, there is no label"
            )
        if not labels or None in labels:
            return None
        entry.guesses["label source"] = " and ".join(dict.fromkeys(c.where for c in claims))
        return labels.pop()

    def _meaning(self, claim: Claim) -> str | None:
        if claim.origin is Origin.OPTION:
            return claim.value
        return self._mapping.get(_key(claim.value), self._spelt(claim.value))

    def _spelt(self, value: str) -> str | None:
        return self._label_spelt(_key(value).replace("\u2019", "'"))

    def _is_settled(self, value: str) -> bool:
        return _key(value) in self._mapping or self._spelt(value) is not None

    def _given(self, spelling: str, option: str) -> str:
        if (label := self._spelt(spelling)) is None:
            raise UsageError(
                f"{option}{spelling} names no label of the task {self._task.name}.",
                f"Use {' or '.join(self._task.labels)}.",
            )
        return label
