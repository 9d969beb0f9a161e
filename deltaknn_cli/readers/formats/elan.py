"""ELAN annotations. A tier under one with words holds notes, glosses or the same words again."""

import re
from pathlib import Path
from xml.etree import ElementTree

from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.formats import damaged, parsing, text_of
from deltaknn_cli.readers.formats.tiers import MAX_ANNOTATIONS, Tier, transcript_of_tiers
from deltaknn_cli.readers.limits import check

# Toolbox's layout numbers the utterances on a `ref` tier, and hangs their words from it.
_WORDS_UNDER_REFERENCES = re.compile(r"tx\b", re.IGNORECASE)
_TAGS_OF_AN_ANNOTATION = 8

Spans = dict[str | None, tuple[float, float]]


def read(path: Path) -> ParsedTranscript:
    text = text_of(path).lstrip()
    check(text.count("<") // _TAGS_OF_AN_ANNOTATION, MAX_ANNOTATIONS, "annotations", path)
    if "<!ENTITY" in text:
        raise damaged(path, "ELAN", "it defines XML entities")
    with parsing(path, "ELAN"):
        root = ElementTree.fromstring(text)
        spans = _spans(root)
        wordless = {
            tier.attrib["TIER_ID"]
            for tier in root.iterfind("TIER")
            if not (tier.get("PARENT_REF") or any(map(str.isalpha, "".join(tier.itertext()))))
        }
        tiers = [
            Tier(name, _turns(tier, spans), tier.get("PARTICIPANT", ""))
            for tier in root.iterfind("TIER")
            if _WORDS_UNDER_REFERENCES.match(name := tier.attrib["TIER_ID"])
            or not (parent := tier.get("PARENT_REF"))
            or parent in wordless
        ]
    return transcript_of_tiers(tiers)


def _spans(root: ElementTree.Element) -> Spans:
    """The start and end of each aligned annotation, by its id."""
    times, latest = {}, 0
    for slot in root.iter("TIME_SLOT"):
        # An unaligned slot has no time of its own, only its place in the list.
        latest = int(slot.get("TIME_VALUE", latest))
        times[slot.attrib["TIME_SLOT_ID"]] = latest / 1000
    spans: Spans = {}
    for annotation in root.iter("ALIGNABLE_ANNOTATION"):
        start = times[annotation.attrib["TIME_SLOT_REF1"]]
        spans[_id(annotation)] = start, times.get(annotation.get("TIME_SLOT_REF2", ""), start)
    return spans


def _turns(tier: ElementTree.Element, spans: Spans) -> list[Turn]:
    turns = (
        Turn(annotation.findtext("ANNOTATION_VALUE", "").strip(), "", *spans[_id(annotation)])
        for annotation in tier.iterfind(".//*[ANNOTATION_VALUE]")
    )
    return [turn for turn in turns if turn.text]


def _id(annotation: ElementTree.Element) -> str | None:
    return (
        annotation.get("ANNOTATION_REF")
        or annotation.get("ANNOTATION_ID")
        or annotation.get("TIME_SLOT_REF1")
    )
