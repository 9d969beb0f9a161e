"""What the names of a table's columns mean."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from deltaknn_cli.core.task import fold

MAX_TITLE_ROWS = 30
PROSE_WORDS = 4

_NUMBER = r"(?: ?(?:id|no|nr|number|code))?"
_NAMES = {
    "id": r"(?:(?:transcript|document|doc|file|sample|recording|text|message|audio) ?)?id",
    "file": r"(?:audio |transcript )?file(?: ?name| ?path)?|recording|audio|adressfname|tkdname",
    "participant": rf"(?:participant|subject|subj|patient|person){_NUMBER}"
    r"|(?:record|study|speaker|case) ?(?:id|no|number)|pid|ptid|record",
    "text": r"text|transcript(?:ion)?s?|utterances?|speech|response|content|message|sentence",
    "label": r"label|diagnosis|dx|diagnostic group|class",
    "group": r"group|category|condition",
    "speaker": r"speaker(?: name| label)?|role|who|tier",
    "start": r"(?:start|begin)(?: time)?(?: ms| s)?|onset|time ?stamps?|offsets",
    "event": r"redcap event name|event name",
    "instance": r"redcap repeat instance|repeat instance",
    "visit": r"(?:visit|session|wave|time ?point)(?: id| no| number)?",
    "task": r"(?:task|gem|picture|stimulus)(?: name)?",
    "age": r"age(?: in)?(?: years| yrs| y| at (?!onset|diagnosis|dx|death)\w+)?",
    "sex": r"sex|gender",
    "education": r"(?:years (?:of )?)?(?:education|educ?|schooling)(?: years| yrs)?",
    "mmse": r"mmse?(?: total)?(?: score)?",
    "moca": r"moca(?: total)?(?: score)?",
    "prediction": r"predict(?:ion|ed)(?: \w+)?|probabilit(?:y|ies)(?: \w+)*",
    "remark": r"(?:\w+ )*(?:notes?|comments?|remarks?|history|medications?|complete|path|url|date)",
    "variable": r"variable(?: field)?(?: name)?",
    "text-like": r"(?:\w+ ){0,3}(?:text|transcript|transcription|description)(?: \w+){0,2}",
    "label-like": r"(?:\w+ ){0,2}(?:label|diagnosis|dx)(?: \w+){0,2}",
    "group-like": r"(?:\w+ ){0,2}(?:group|cohort)(?: \w+){0,2}"
    r"|(?:(?:cognitive|clinical|disease|dementia|ad|case) )?status",
    "id-like": r"(?:\w+ ){1,2}id|code|name",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _NAMES.items()}


@lru_cache(maxsize=1024)
def kind_of(name: str) -> str:
    """`Participant ID`, `participant_id` and `participantId` are of one kind."""
    if len(name) > 60:
        return ""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", name).lower()))
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(words)), "")


def header_score(row: Sequence[str], named: Collection[str] = ()) -> int:
    """How many cells read as column names. Loose matches count half, as titles match them too."""
    kinds = [kind_of(cell.strip()) for cell in row]
    given = {fold(name) for name in named}.intersection(map(fold, row))
    score = sum(1 if kind.endswith("-like") else 2 for kind in set(kinds) - {"", "remark"})
    return score + 2 * len(given)


def find_header(rows: Sequence[Sequence[str]], named: Collection[str] = ()) -> int | None:
    """The index of the header, which may follow title rows."""
    filled = [index for index, row in enumerate(rows) if any(row)][:MAX_TITLE_ROWS]
    best = max(filled, key=lambda index: header_score(rows[index], named), default=None)
    return best if best is not None and header_score(rows[best], named) else None
