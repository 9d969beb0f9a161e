"""What the names of a table's columns mean, and where they are."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import islice, pairwise

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.dialogue.keywords import NOTES, TOTAL, TRANSCRIPT, is_prompt
from deltaknn_cli.readers.dialogue.roles import Role, role_of
from deltaknn_cli.readers.dialogue.timestamps import seconds

MAX_TITLE_ROWS = 30
PROSE_WORDS = 4
TWO_NAMES = 3
"""The least score of a header with two known names."""
MOST_TURN_FIELDS = 20
MOST_ROWS_ABOVE_TURNS = 5
MOST_SPEAKERS = 5

_NUMBER = r"(?: ?(?:id|no|nr|number|code))?"
_UNIT = r"(?: ?time)?(?: (?:hh|mm|ss|ms|msec|s|sec|seconds))*"
_OCCASION = r"(?:visit|test(?:ing)?|assessment|session|recording|interview|exam(?:ination)?)"
_NAMES = {
    "id": r"(?:(?:transcript|document|doc|file|sample|recording|text|message|audio|response) ?)?id",
    "file": r"(?:audio |transcript )?file(?: ?name| ?path)?|recording|audio|adressfname|tkdname",
    "participant": rf"(?:participant|subject|subj|patient|person){_NUMBER}"
    r"|(?:record|study|speaker|case) ?(?:id|no|number)|pid|ptid|record|uid",
    "text": r"text|transcript(?:ion)?s?|utterances?|speech|response|content|message|sentence",
    "word": r"words?|token|annotation",
    "label": r"label|diagn[oó][sz](?:is|e|tico|tic|i|a)?|dx|diagnostic group|class"
    r"|диагноз|诊断|診断|진단",
    "group": r"group|category|condition|gruppe|grup[oa]|groupe|gruppo|groep|группа",
    "speaker": r"speaker(?: name| label| tag)?|spkr?|talker|role|who|tier(?: name)?",
    "start": rf"(?:start|begin){_UNIT}|onset|time ?stamps?|time ?(?:code|span)|offsets|[tx]min",
    "end": rf"(?:end|stop){_UNIT}|offset|[tx]max",
    "length": rf"dur(?:ation)?{_UNIT}",
    "time": "time",
    "event": r"redcap event name|event name",
    "instance": r"redcap repeat instance|repeat instance",
    "visit": r"(?:visit|session|wave|time ?point)(?: id| no| number)?",
    "date": rf"(?:{_OCCASION} ?)?date|date (?:of )?{_OCCASION}",
    "task": r"(?:task|gem|picture|stimulus)(?: name)?",
    "age": r"age(?: in)?(?: years| yrs| y| at (?!onset|diagnosis|dx|death)\w+)?",
    "sex": r"sex|gender",
    "education": r"(?:years (?:of )?)?(?:education|educ?|schooling)(?: years| yrs)?",
    "mmse": r"(?:converted |total )?mmse?(?: total)?(?: score)?",
    "moca": r"moca(?: total)?(?: score)?",
    "prediction": r"predict(?:ion|ed)(?: \w+)?|probabilit(?:y|ies)(?: \w+)*",
    "remark": r"(?:\w+ )*(?:notes?|comments?|remarks?|history|medications?|complete|path|url|date)"
    r"|(?:\w+ )*(?:address|street|e ?mail|occupation|reason"
    r"|complaints?|symptoms?|remarks)(?: \w+)*",
    "variable": r"variable(?: field)?(?: name)?|field type",
    "text-like": r"(?:\w+ ){0,3}(?:text|transcript|transcription|description)(?: \w+){0,2}",
    "label-like": r"(?:\w+ ){0,2}(?:label|diagnosis|dx)(?: \w+){0,2}",
    "group-like": r"(?:\w+ ){0,2}(?:group|cohort)(?: \w+){0,2}"
    r"|(?:(?:cognitive|clinical|disease|dementia|ad|case) )?status",
    "id-like": r"(?:\w+ ){1,2}id|code|name",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _NAMES.items()}


@lru_cache(maxsize=1024)
def kind_of(name: str) -> str:
    """What a column's name says that it holds.

    `Participant ID`, `participant_id` and `participantId` are of one kind.
    """
    if len(name) > 60:
        return ""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", name).lower()))
    if kind := next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(words)), ""):
        return kind
    if any(map(str.isdigit, words)):
        return ""
    roles = {Role.PARTICIPANT: "participant", Role.ANONYMOUS: "speaker"}
    if (role := role_of(words)) in roles and len(words) > 3 * words.isascii():
        return roles[role]
    is_text = " " not in words and TRANSCRIPT.fullmatch(words)
    return "text" if is_text else "remark" if NOTES.fullmatch(words) and " " not in words else ""


def header_score(row: Sequence[str], named: Collection[str] = ()) -> int:
    """How many cells read as column names. Loose matches count half, as titles match them too."""
    kinds = [kind_of(cell.strip()) for cell in row]
    by_flags = {fold(name) for name in named}.intersection(map(fold, row))
    score = sum(
        1 if kind.endswith("-like") else 2
        for kind in set(kinds) - {"", "remark", "date", "word", "end", "length", "time"}
    )
    return score + 2 * len(by_flags)


def find_header(rows: Sequence[Sequence[str]], named: Collection[str] = ()) -> int | None:
    """The index of the header, which may follow title rows."""
    filled = islice((index for index, row in enumerate(rows) if any(row)), MAX_TITLE_ROWS)
    best = max(filled, key=lambda index: header_score(rows[index], named), default=None)
    return best if best is not None and header_score(rows[best], named) else None


def header_of_turns(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Names for the columns of turns, as ELAN, Audacity and scripts write them without."""
    sample = list(islice(filter(any, rows), MAX_TITLE_ROWS))
    if len(set(map(len, sample))) != 1 or not 2 <= len(sample[0]) <= MOST_TURN_FIELDS:
        return None
    columns = [[cell.strip() for cell in cells] for cells in zip(*sample, strict=True)]
    times = {n: list(map(seconds, cells)) for n, cells in enumerate(columns)}
    timed = {n: [t or 0 for t in values] for n, values in times.items() if None not in values}
    worded = [n for n, cells in enumerate(columns) if any(map(str.isalpha, "".join(cells)))]
    worded = [n for n in worded if n not in timed]
    clocks = [n for n in timed if ":" in columns[n][0]]
    # ELAN may give each time in several notations, side by side.
    spans = [(a, b) for a, b in pairwise(timed) if _precedes(timed[a], timed[b])]
    spans += [(b, a) for a, b in pairwise(clocks) if _precedes(timed[b], timed[a])]
    # Durations are also less than their ends, but would make the turns overlap.
    spans.sort(key=lambda pair: -_in_turn(sorted(zip(*map(timed.__getitem__, pair), strict=True))))
    roles = [n for n in worded if len(worded) > 1 and are_speakers(columns[n])]
    if not worded or not (spans or clocks or roles):
        return None
    clocks += [n for n in timed if "." in "".join(columns[n]) and timed[n] == sorted(timed[n])]
    text = max(worded, key=lambda n: (" ".join(columns[n]).count(" "), len(set(columns[n])), n))
    if len(sample) > 2 * len(set(columns[text])) and len(set(columns[text])) <= MOST_SPEAKERS:
        # A few words over and over are categories, as in a table of results.
        return None
    few = (n for n in worded if len(set(columns[n])) <= max(MOST_SPEAKERS, len(sample) / 2))
    speakers = [n for n in roles or few if n != text and all(columns[n])]
    speaker = max(speakers, key=lambda n: (len(set(columns[n])) > 1, -n), default=None)
    names = dict(zip(spans[0] if spans else clocks[:1], ("start", "end"), strict=False))
    names |= {text: "text"} | ({} if speaker is None else {speaker: "speaker"})
    return [names.get(n, "") for n in range(len(columns))]


def find_turns(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]] | None:
    """The index of a header with unknown names, or -1 for none, and what the columns hold."""
    whole = header_of_turns(rows) or []
    for top in range(min(MOST_ROWS_ABOVE_TURNS, max(len(rows) - 2, 1))):
        below = header_of_turns(rows[top + 1 : top + 1 + MAX_TITLE_ROWS]) or []
        are_titles = all(len(row) < len(below) for row in rows[:top])
        is_sure = ("end" in below and are_titles) or ("speaker" in below and not top)
        if is_sure and sum(map(bool, below)) > sum(map(bool, whole)):
            return top, below
    return (-1, whole) if whole else None


def are_speakers(cells: Collection[str]) -> bool:
    """Whether the cells are roles that take turns, and not just patients, who may be a group."""
    names = set(cells)
    roles = {role_of(name) for name in names} if len(names) <= MOST_SPEAKERS else set()
    return len(names) > 1 and None not in roles and bool(roles - {Role.PARTICIPANT})


def is_a_total(row: Sequence[str]) -> bool:
    """Whether a row sums up the counts above it."""
    first, *others = [cell for cell in row if cell] or [""]
    return (
        bool(TOTAL.fullmatch(first))
        and not first[0].islower()
        and not any(word_count(cell) > 2 for cell in others)
    )


def take_turns(names: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether a column holds speakers, as one of its few names does the asking."""
    counts = Counter(filter(None, names))
    if not 1 < len(counts) <= MOST_SPEAKERS or any(word_count(name) > 4 for name in counts):
        return False
    asks = Counter(name for name, text in zip(names, texts, strict=True) if is_prompt(text))
    shares = sorted(asks[name] / count for name, count in counts.items())
    return len(names) > len(counts) and shares[-1] >= 0.5 > 2 * shares[0]


def _precedes(starts: list[float], ends: list[float]) -> bool:
    """Whether two columns are starts and ends.

    Two rising columns of whole numbers, such as ids and ages, are no turns of a recording.
    """
    spans = list(zip(starts, ends, strict=True))
    is_forward = all(start <= end for start, end in spans) and starts != ends
    is_milliseconds = all(round(1000 * start) == end for start, end in spans)
    return is_forward and not is_milliseconds and _in_turn(spans) >= (len(spans) - 1) / 2


def _in_turn(spans: Sequence[tuple[float, ...]]) -> int:
    """How many spans start once the one before is at least half over."""
    return sum(later >= (start + end) / 2 for (start, end), (later, _) in pairwise(spans))
