"""spaCy's English tagger and parser."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.protocols import Token
from deltaknn_cli.engines.model_files import PARSER, parser_folder

LONGEST_UTTERANCE = 20_000
"""In letters. The parser's memory grows with it, and nobody speaks so long in one sentence."""


class SpacyParser:
    """It loads only once there is something to parse."""

    language = "en"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def parse(self, utterances: Iterable[str]) -> Iterator[tuple[Token, ...]]:
        cut = (utterance[:LONGEST_UTTERANCE] for utterance in utterances)
        for parsed in _pipeline(self._folder).pipe(cut, batch_size=256):
            yield tuple(
                Token(token.text, token.pos_, token.dep_, len(list(token.ancestors)))
                for token in parsed
                if not (token.is_punct or token.is_space)
            )


def installed_parser() -> SpacyParser | None:
    return SpacyParser(folder) if (folder := parser_folder()).is_dir() else None


@cache
def _pipeline(folder: Path) -> Any:
    import spacy

    try:
        return spacy.load(folder, exclude=["ner", "lemmatizer", "senter"])
    except (OSError, ValueError) as error:
        raise DeltaKnnError(
            f"The parser in {folder} is damaged.",
            f"Delete that folder, and run `deltaknn models pull {PARSER}`.",
        ) from error
