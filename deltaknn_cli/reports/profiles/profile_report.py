"""A profile as it is read: a screen for one text, a table for several, and a page to print."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from deltaknn_cli.core.batteries import by_visit
from deltaknn_cli.core.errors import some
from deltaknn_cli.core.transcripts import TASK
from deltaknn_cli.engines.model_files import PARSER
from deltaknn_cli.methods.profiling.measures import MEASURES
from deltaknn_cli.methods.profiling.profiles import Profile
from deltaknn_cli.methods.profiling.samples import NO_CATEGORY, NO_PARSER, NO_TIMES, NO_UNITS
from deltaknn_cli.reports.blocks import GAP, Block, Card, Gauges, Heading, Paragraph, Table
from deltaknn_cli.reports.formatting import DISCLAIMER, marked, title_of
from deltaknn_cli.reports.profiles.gauges import (
    adjustment,
    controls_name,
    counted_words,
    figure,
    gauges_of,
)
from deltaknn_cli.workflows.measuring.measure import MeasuredTexts

IN_BRIEF = {
    "words": "Words",
    "correct": "Correct",
    "repeats": "Repeats",
    "intrusions": "Intrusions",
    "units": "Items",
    "fillers_per_100_words": "Fillers",
    "repairs_per_100_words": "Repairs",
    "pronoun_share": "Pronouns",
    "utterance_length": "Sentence",
}
BRIEF_NOTE = "Fillers and repairs are for each 100 words, and a sentence's length is in words."
MOST_ROWS = 30
REMEDIES = {
    NO_CATEGORY: " Give one with --units, or measure ten people together.",
    NO_PARSER: f" `deltaknn models pull {PARSER}` gets one.",
    NO_UNITS: " With ten controls, their commonest words stand in for one.",
}


def profile_blocks(measured: MeasuredTexts, is_written: bool) -> Iterator[Block]:
    """`is_written` says that the whole table goes to a file."""
    profiles = measured.profiles
    texts = [profile.sample.transcript for profile in profiles]
    if len(texts) == 1 or (
        all(TASK in text.metadata for text in texts) and len(by_visit(texts)) == 1
    ):
        yield from (Card(_title(profile), list(_profile(profile))) for profile in profiles)
        return
    if not is_written:
        yield _brief_table(measured)
    yield Paragraph(
        f"Measured {len(profiles):,} texts."
        + " --output measures.xlsx writes every measure, with a codebook." * (not is_written)
    )
    for want, count in Counter(want for profile in profiles for want in profile.lacking).items():
        if want != NO_TIMES or count < len(profiles):
            names = dict.fromkeys(m.name for p in profiles for m in p.lacking.get(want, ()))
            yield Paragraph(
                f"Missing for want of {want}, in {count:,} of them: {some([*names], 3)}."
                + REMEDIES.get(want, ""),
                "quiet",
            )


def profile_pages(measured: MeasuredTexts) -> list[Block]:
    """Each text's screen, with the transcript and a date, on a page of its own."""
    cards: list[Block] = []
    for profile in measured.profiles:
        spans = [span for spans in profile.units.values() for span in spans]
        blocks = [
            *_profile(profile),
            Heading("What was said" + ", with the picture's items marked" * bool(spans)),
            Paragraph(marked(profile.sample.text, spans, "item")),
            Paragraph(f"{date.today().isoformat()}.", "quiet"),
        ]
        cards.append(Card(f"Language profile: {_title(profile)}", blocks))
    return cards


def _title(profile: Profile) -> str:
    transcript = profile.sample.transcript
    title, task = title_of(transcript), transcript.metadata.get(TASK)
    return f"{title}, {task}" if task and title != transcript.id else title


def _profile(profile: Profile) -> Iterator[Block]:
    findings, sample = profile.findings(), profile.sample
    norms = profile.norms if profile.fits_the_norms else None
    yield Gauges(controls_name(sample.task) if norms else "", gauges_of(findings))
    yield from (*adjustment(findings), GAP, *counted_words(profile.counted))
    if sample.core_words and not sample.task.list_of:
        yield Paragraph(f"The items are the controls' core words: {some(sample.core_words, 8)}.")
    for want, measures in profile.lacking.items():
        titles = some([measure.title.lower() for measure in measures if measure.phrase], 2)
        if titles:
            remedy = REMEDIES.get(want, "")
            yield Paragraph(f"Not measured, for want of {want}: {titles}.{remedy}", "quiet")
    reading = (
        f"Each range holds nine in ten controls, going by {norms.people}, so a healthy speaker "
        "often falls outside one or two."
        if norms
        else "To see what is usual, ingest your controls and add --norms train."
    )
    yield Paragraph(f"{reading} {DISCLAIMER}")


def _brief_table(measured: MeasuredTexts) -> Table:
    def cell(profile: Profile, name: str) -> str:
        if name not in profile.values:
            return ""
        mark = "*" if (rank := profile.rank(name)) and rank.is_unusual else " " * measured.has_norms
        return figure(MEASURES[name], profile.values[name]) + mark

    shown = {n: h for n, h in IN_BRIEF.items() if any(n in p.values for p in measured.profiles)}
    rows = [
        [profile.sample.transcript.id, *(cell(profile, name) for name in shown)]
        for profile in measured.profiles[:MOST_ROWS]
    ]
    note = BRIEF_NOTE + " * is outside the range of nine in ten controls." * measured.has_norms
    title = f"The first {MOST_ROWS}" if len(measured.profiles) > MOST_ROWS else ""
    return Table(title, ["Id", *(f">{header}" for header in shown.values())], rows, note)
