"""ELAN annotations. Dependent tiers hold notes, glosses or the same words again."""

from pathlib import Path
from xml.etree import ElementTree

from deltaknn_cli.readers.contents import Recording
from deltaknn_cli.readers.formats import parsing, text_of
from deltaknn_cli.readers.formats.tiers import Tier, recording_of


def read(path: Path) -> Recording:
    with parsing(path, "ELAN"):
        root = ElementTree.fromstring(text_of(path).lstrip())
        times, latest = {}, 0
        for position, slot in enumerate(root.iter("TIME_SLOT")):
            # An unaligned slot has no time of its own, only its place in the list.
            latest = int(slot.get("TIME_VALUE", latest))
            times[slot.attrib["TIME_SLOT_ID"]] = latest, position
        tiers = [
            Tier(tier.attrib["TIER_ID"], _texts(tier, times), tier.get("PARTICIPANT", ""))
            for tier in root.iter("TIER")
            if not tier.get("PARENT_REF")
        ]
    return recording_of(tiers)


def _texts(tier: ElementTree.Element, times: dict[str, tuple[int, int]]) -> list[str]:
    annotations = sorted(
        tier.iter("ALIGNABLE_ANNOTATION"), key=lambda each: times[each.attrib["TIME_SLOT_REF1"]]
    )
    return [annotation.findtext("ANNOTATION_VALUE", "") for annotation in annotations]
