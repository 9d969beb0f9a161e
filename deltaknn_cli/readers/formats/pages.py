"""A word processor's paragraphs and tables, whichever program saved them, as lines of a page."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import Contents, LineStyle, ParsedTranscript, Sheet, Turn
from deltaknn_cli.readers.dialogue.keywords import NOTES, TRANSCRIPT, is_ended, is_prompt
from deltaknn_cli.readers.dialogue.roles import Role, is_code, role_among_speakers, role_of
from deltaknn_cli.readers.dialogue.speakers import is_value, names_a_field
from deltaknn_cli.readers.dialogue.timestamps import STAMP
from deltaknn_cli.readers.formats import salt
from deltaknn_cli.readers.limits import check_table, check_text
from deltaknn_cli.readers.tables.columns import PROSE_WORDS, is_a_total, kind_of

MOST_NAME_WORDS = 4
PASSAGE_WORDS = 8
MOST_PAGE_ROWS = 500

_TIME = re.compile(rf"{STAMP}(?:\s+{STAMP})?")
_NAMED_SENTENCE = re.compile(r"(?:\S+ )?(?P<name>[^:：\t]{1,40})[:：\t](?P<rest>.*)", re.DOTALL)


class TextRun(NamedTuple):
    """Text in one typeface."""

    text: str
    is_bold: bool = False
    is_italic: bool = False


class PageParagraph(NamedTuple):
    """A paragraph's text, and the style that all of it has."""

    text: str
    style: LineStyle = LineStyle.PLAIN


Grid = list[list[str]]
PageElement = PageParagraph | Grid


def paragraph_of(
    runs: Iterable[TextRun], is_heading: bool = False, label: str = ""
) -> PageParagraph:
    """Joins runs into a paragraph.

    `label` is what the program itself puts before the paragraph, as in a list.
    """
    runs = list(runs)
    text, worded = "".join(run.text for run in runs), [r for r in runs if re.search(r"\w", r.text)]
    if text.strip() and re.search(r"[^\W\d]", label) and not re.match(r".{1,30}:", text):
        return PageParagraph(f"{label.strip().rstrip(':.)')}: {text}")
    if is_heading:
        return PageParagraph(text, LineStyle.HEADING)
    if worded and all(run.is_bold for run in worded):
        return PageParagraph(text, LineStyle.BOLD)
    if worded and all(run.is_italic for run in worded):
        return PageParagraph(text, LineStyle.ITALIC)
    runs = list(_with_asides_marked(runs))
    text = "".join(run.text for run in runs)
    plain = next((n for n, run in enumerate(runs) if run.text.strip() and not run.is_bold), 0)
    name = "".join(run.text for run in runs[:plain])
    rest = text[len(name) :]
    # Bold type alone may set a name off.
    if name.strip()[-1:].isalnum() and re.match(r" *\w", rest) and " " in name[-1:] + rest[:1]:
        return PageParagraph(f"{name}\t{rest}")
    return PageParagraph(text)


def _with_asides_marked(runs: Sequence[TextRun]) -> Iterator[TextRun]:
    """Puts stars around asides in italics.

    A phrase in italics, within plain speech, may be a remark as one in brackets may.
    """
    above = ""
    for is_italic, grouped in groupby(runs, attrgetter("is_italic")):
        group = list(grouped)
        text = "".join(run.text for run in group).strip()
        is_bare = text[:1].isalpha() and above[-1:] not in "([*"
        is_aside = is_italic and is_bare and word_count(above) > 2 and word_count(text) > 2
        yield from [TextRun(f" *{text}* ")] if is_aside else group
        above = text


def is_a_page(rows: Grid) -> bool:
    """Whether a spreadsheet holds one transcript, laid out as in a word processor."""
    if not 1 < len(rows) <= MOST_PAGE_ROWS:
        return False
    header, names = rows[0], [row[0] for row in rows if row[0]]
    is_a_form = max(map(len, rows)) == 2 and _mostly(names_a_field, names)
    if is_a_form and any(map(TRANSCRIPT.fullmatch, names[1:])):
        return True
    columns = dict(zip(header, _columns(rows[1:]), strict=False))
    keys = (c for name, c in columns.items() if kind_of(name) in ("id", "file", "participant"))
    asked = (c for name, c in columns.items() if role_among_speakers(name) is Role.OTHER)
    has_prompts = any(len(set(cells)) > 1 and any(map(is_prompt, cells)) for cells in asked)
    return has_prompts and all(map(_has_sentences, keys)) and bool(_turns_by_column(rows))


def contents_of(blocks: Sequence[PageElement], path: Path) -> Contents:
    paragraphs = [block.text for block in blocks if isinstance(block, PageParagraph)]
    has_turns = any(map(_is_a_turn, paragraphs))
    grids = [block for block in blocks if not isinstance(block, PageParagraph)]
    for grid in grids:
        check_table(len(grid), max(map(len, grid), default=0), path)
    if not has_turns and (sheets := [Sheet(grid) for grid in grids if _lists_transcripts(grid)]):
        return sheets
    lines = [
        PageParagraph(line, paragraph.style)
        for block in blocks
        for paragraph in ([block] if isinstance(block, PageParagraph) else _lines(block, has_turns))
        for line in paragraph.text.split("\n")
    ]
    check_text(text := "\n".join(line.text for line in lines), path)
    if salt.SIGNATURE.match(text):
        return salt.parse(text, path)
    turns = [
        Turn(line.text, line=number, style=line.style, is_apart=not above.text.strip())
        for number, (above, line) in enumerate(pairwise([PageParagraph("."), *lines]), 1)
        if line.text.strip()
    ]
    return ParsedTranscript(turns, transcribed=False)


def _turns_by_column(rows: Grid) -> list[str]:
    """The turns of a table that has a column for each speaker, or none if it has not."""
    header, columns = rows[0], _columns(rows[1:])
    wordy = [n for n, cells in enumerate(columns[: len(header)]) if _has_sentences(cells)]
    named = [n for n in wordy if 0 < word_count(header[n]) <= MOST_NAME_WORDS]
    named = [n for n in named if not (NOTES.fullmatch(header[n]) or is_ended(header[n]))]
    if len(named) < 2:
        return []
    roles = {role_among_speakers(header[n]) for n in named}
    is_one_at_a_time = all(
        sum(bool(columns[n][r]) for n in named) < 2 for r in range(len(rows) - 1)
    )
    if not (Role.OTHER in roles or is_one_at_a_time or _mostly(is_prompt, columns[named[0]])):
        return []
    times = _time_column(columns)
    return [
        f"{times[row]} {_speaker(header[n])}: {columns[n][row]}".strip()
        for row in range(len(rows) - 1)
        for n in named
        if columns[n][row]
    ]


def _speaker(heading: str) -> str:
    return "Participant" if TRANSCRIPT.fullmatch(heading) else heading.rstrip(":")


def _is_a_turn(text: str) -> bool:
    match = _NAMED_SENTENCE.match(text[:300])
    is_sentence = match and word_count(match["rest"]) >= PROSE_WORDS and not is_value(match["rest"])
    return bool(match and is_sentence and role_of(match["name"]) is Role.PARTICIPANT)


def _lists_transcripts(rows: Grid) -> bool:
    """Whether each row has a code of its own and a passage."""
    columns = _columns(rows[1:])
    kinds = [kind_of(cell) for cell in rows[0]] if rows else []
    texts = [c for c, kind in zip(columns, kinds, strict=False) if kind in ("text", "text-like")]
    ids = [c for c, kind in zip(columns, kinds, strict=False) if kind in ("id", "participant")]
    has_codes = any(not any(map(role_of, filter(str.isalpha, cells))) for cells in ids)
    has_codes = has_codes and not all(map(_has_sentences, ids))
    return has_codes and "speaker" not in kinds and any(map(_has_sentences, texts))


def _lines(rows: Grid, is_beside_turns: bool) -> Iterator[PageParagraph]:
    """A table as lines of the page.

    A table is a dialogue only if its rows are turns. Of any other, only passages count.
    """
    rows = [row for row in rows if any(row) and not is_a_total(row)]
    if not rows:
        return
    turns = _turns_by_column(rows) if rows[1:] and not is_beside_turns else []
    if turns := turns or _turns_by_row(rows, is_beside_turns):
        yield from map(PageParagraph, ("", *turns, ""))
        return
    for row in rows:
        cells = [cell for cell in row if cell]
        passages = [] if is_beside_turns else list(filter(_is_a_passage, cells))
        if len(cells) == 1 and (passages or TRANSCRIPT.fullmatch(cells[0])):
            yield PageParagraph(cells[0])
        elif passages:
            for cell in passages:
                heading = rows[0][row.index(cell) :][:1] if row is not rows[0] and row[2:] else []
                name = "" if cell is cells[0] else f"{(heading or cells)[0].rstrip(':')}: "
                yield PageParagraph(
                    cell if _is_a_turn(cell) or is_prompt(cell[:200]) else name + cell
                )
        else:
            yield PageParagraph(" ".join(" ".join(cells).split()), LineStyle.TABLE)


def _turns_by_row(rows: Grid, is_beside_turns: bool) -> list[str]:
    """The turns in rows that have words, and a speaker or a time. Other columns are left out."""
    has_header = not any(
        _is_a_sentence(c) or _TIME.fullmatch(c) or word_count(c) > 5 for c in rows[0]
    )
    header, body = (rows[0], rows[1:]) if has_header else ([], rows)
    columns = _columns(body)
    kinds = [kind_of(name) for name, _ in zip_longest(header, columns, fillvalue="")]
    names = [*header, *[""] * len(columns)]
    speaker = next((n for n, c in enumerate(columns) if _holds_speakers(c, kinds[n])), None)
    times = _time_column(columns)
    wordy = [
        n
        for n, cells in enumerate(columns)
        if n != speaker and not NOTES.fullmatch(names[n])
        if _has_sentences(cells) or (kinds[n] == "text" and any(cells))
    ]
    if not wordy or (speaker is None and (is_beside_turns or not any(times))):
        return []
    # Remarks fill fewer rows than speech does, and ask nothing.
    ranks = {
        n: (kinds[n] == "text", any(map(is_prompt, columns[n])), sum(map(bool, columns[n])), -n)
        for n in wordy
    }
    speech = max(wordy, key=ranks.__getitem__)
    who = [""] * len(body) if speaker is None else columns[speaker]
    return [
        # A row that is merged into one cell is a heading or a remark.
        " ".join(filter(None, (time, name and f"{name.rstrip(':：')}:", text)))
        if text or time
        else next(cell for cell in row if cell)
        for row, time, name, text in zip(body, times, who, columns[speech], strict=True)
        if text or (sum(map(bool, row)) == 1 and row[0] and not time)
    ]


def _holds_speakers(cells: Sequence[str], kind: str) -> bool:
    names = Counter(cell.rstrip(":：") for cell in cells if cell)
    short = [n for n in names if word_count(n) <= MOST_NAME_WORDS and not _TIME.fullmatch(n)]
    if not short or 2 * sum(names[name] for name in short) <= names.total():
        return False
    if sum(map(names_a_field, short)) > sum(bool(role_of(name)) for name in short) / 2:
        return False
    recurring = [name for name in short if names[name] > 1 and name not in ("-", "x")]
    is_known = kind == "speaker" or any(role_among_speakers(n) for n in short if not n.isdigit())
    return (
        is_known
        or (len(recurring) > 1 and not any(map(str.isdigit, recurring)))
        or (
            len(recurring) == 1
            and (len(short) == 2 or is_code(recurring[0]))
            and not short[0].isdigit()
        )
    )


def _columns(rows: Grid) -> list[Sequence[str]]:
    return list(zip_longest(*rows, fillvalue=""))


def _time_column(columns: Sequence[Sequence[str]]) -> Sequence[str]:
    timed = next((cells for cells in columns if _mostly(_TIME.fullmatch, cells)), None)
    times = timed or [""] * len(columns[0] if columns else ())
    return [" ".join(time.split()) if _TIME.fullmatch(time) else "" for time in times]


def _mostly(holds: Callable[[str], object], cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(holds(cell)) for cell in filled) > len(filled)


def _has_sentences(cells: Sequence[str]) -> bool:
    return any(
        (word_count(cell) >= PROSE_WORDS or _is_a_sentence(cell))
        and not (is_value(cell) or _TIME.fullmatch(cell) or cell.rstrip(".").isdigit())
        for cell in cells
    )


def _is_a_sentence(cell: str) -> bool:
    """Whether a cell is a sentence. `No.` is as likely a column's name."""
    return is_ended(cell) and (word_count(cell) > 1 or is_prompt(cell))


def _is_a_passage(cell: str) -> bool:
    return word_count(cell) >= PASSAGE_WORDS and not is_value(cell)
