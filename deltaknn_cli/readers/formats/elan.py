"""ELAN annotations. Dependent tiers hold notes, glosses or the same words again."""

import re
from pathlib import Path
from xml.etree import ElementTree

from deltaknn_cli.readers.contents import Recording
from deltaknn_cli.readers.formats import parsing, text_of
from deltaknn_cli.readers.formats.tiers import Tier, recording_of

Time = tuple[int, int]

# Toolbox's layout numbers the utterances on a `ref` tier, and hangs their words from it.
_WORDS_UNDER_REFERENCES = re.compile(r"tx\b", re.IGNORECASE)


def read(path: Path) -> Recording:
    with parsing(path, "ELAN"):
        root = ElementTree.fromstring(text_of(path).lstrip())
        starts = _starts(root)
        tiers = [
            Tier(name, _texts(tier, starts), tier.get("PARTICIPANT", ""))
            for tier in root.iter("TIER")
            if _WORDS_UNDER_REFERENCES.match(name := tier.attrib["TIER_ID"])
            or not tier.get("PARENT_REF")
        ]
    return recording_of(tiers)


def _starts(root: ElementTree.Element) -> dict[str | None, Time]:
    """By the id of a time slot or of an aligned annotation."""
    starts: dict[str | None, Time] = {}
    latest = 0
    for position, slot in enumerate(root.iter("TIME_SLOT")):
        # An unaligned slot has no time of its own, only its place in the list.
        latest = int(slot.get("TIME_VALUE", latest))
        starts[slot.attrib["TIME_SLOT_ID"]] = latest, position
    aligned = root.iter("ALIGNABLE_ANNOTATION")
    return {a.get("ANNOTATION_ID"): starts[a.attrib["TIME_SLOT_REF1"]] for a in aligned} | starts


def _texts(tier: ElementTree.Element, starts: dict[str | None, Time]) -> list[str]:
    annotations = sorted(
        tier.iterfind(".//*[ANNOTATION_VALUE]"),
        key=lambda each: starts[each.get("TIME_SLOT_REF1") or each.get("ANNOTATION_REF")],
    )
    return [annotation.findtext("ANNOTATION_VALUE", "") for annotation in annotations]
