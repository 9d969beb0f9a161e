"""Methods that see facts about the person and nothing of what was said."""

from collections.abc import Sequence

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Metadata, Transcript, spelt_among
from deltaknn_cli.methods.supervised.tabular import LinearMethod, TabularMethod

DEMOGRAPHICS = ("age", "sex", "education")
MOST_VALUES = 100


class DemographicsBaseline(LinearMethod):
    """A regression on age, sex and education. A cognitive score would be all but the label."""

    lacking = (
        "`demographics` needs age, sex or education, and no training text has any.",
        "Ingest a --labels table with those columns, or choose another method.",
    )

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return np.array([_demographics(transcript.metadata) for transcript in transcripts])


class SingleFactBaseline(TabularMethod):
    """A regression on one fact about the person.

    A number is one column, and any other fact has a column for each of its values.

    A text without the fact counts as an average one.
    """

    def __init__(self, resources: Resources, settings: MethodSettings, fact: str) -> None:
        if fact.casefold() == (settings.target or "").casefold():
            raise UsageError(
                f"fact:{fact} would be given the very number that it is to predict.",
                "Name another fact.",
            )
        super().__init__(resources, settings)
        self._fact = fact
        self.lacking = (
            f"No training text has the fact {fact!r}.",
            "Ingest a table that has it, naming the column with --fact.",
        )

    def fit(self, examples: Sequence[Example]) -> None:
        self._fact = spelt_among({n for e in examples for n in e.transcript.metadata}, self._fact)
        known = [
            (example.transcript.metadata[self._fact], example.label)
            for example in examples
            if self._fact in example.transcript.metadata
        ]
        words = any(isinstance(value, str) for value, _ in known)
        self._values = sorted({value for value, _ in known}, key=str) if words else []
        if words and all(self.task.label_spelt(str(value)) == label for value, label in known):
            raise DeltaKnnError(
                f"The fact {self._fact!r} spells out the label, so it would predict nothing.",
                "Name another fact.",
            )
        if len(self._values) > MOST_VALUES:
            raise DeltaKnnError(
                f"The fact {self._fact!r} is not a number, and has over {MOST_VALUES} values.",
                "Name a number, or a fact with a few values.",
            )
        super().fit(examples)

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        facts = [transcript.metadata.get(self._fact) for transcript in transcripts]
        if not self._values:
            return np.array([[_number(fact)] for fact in facts])
        return np.array(
            [[np.nan if fact is None else fact == v for v in self._values] for fact in facts], float
        )


def _demographics(metadata: Metadata) -> list[float]:
    female = {"female": 1, "male": 0}.get(str(metadata.get("sex")))
    return list(map(_number, (metadata.get("age"), female, metadata.get("education"))))


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else np.nan
