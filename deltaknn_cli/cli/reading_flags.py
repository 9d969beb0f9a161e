"""How to read a user's files: the options that `ingest` and `classify` share."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from deltaknn_cli.core.errors import UsageError, some
from deltaknn_cli.core.hearing import AudioOptions
from deltaknn_cli.readers.options import DateOrder, ReadOptions

READING = "Reading"


@dataclass(frozen=True)
class ReadingFlags(AudioOptions):
    speaker: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The speaker whose words to keep. Repeatable; ID=NAME is for one transcript.",
            rich_help_panel=READING,
        ),
    ] = None
    examiner: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A speaker who is never the participant. Repeatable.",
            rich_help_panel=READING,
        ),
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="KIND",
            help="Keep doubtful lines or files of the kind that a refusal names. Repeatable.",
            rich_help_panel=READING,
        ),
    ] = None
    leave_out: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Leave them out instead. Repeatable.", rich_help_panel=READING),
    ] = None
    gem: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The task to read, where files hold several.",
            rich_help_panel=READING,
        ),
    ] = None
    name_pattern: Annotated[
        str | None,
        Option(
            metavar="PATTERN",
            help="Take the participant, visit, date or label from file names, as with "
            "'{participant}_{visit}_*'.",
            rich_help_panel=READING,
        ),
    ] = None
    id_column: Annotated[
        str | None, Option(help="A table's column of ids.", rich_help_panel=READING)
    ] = None
    text_column: Annotated[
        str | None, Option(help="A table's column of texts.", rich_help_panel=READING)
    ] = None
    participant_column: Annotated[
        str | None, Option(help="A table's column of participants.", rich_help_panel=READING)
    ] = None
    visit_column: Annotated[
        str | None, Option(help="A table's column of visits.", rich_help_panel=READING)
    ] = None
    date_order: Annotated[
        DateOrder | None,
        Option(help="Whether 01/02/2024 has the day or the month first.", rich_help_panel=READING),
    ] = None

    @property
    def options(self) -> ReadOptions:
        gems = list(dict.fromkeys(self.gem or ()))
        if len(gems) > 1:
            raise UsageError(
                f"--gem is given {len(gems)} times ({some(gems)}), and a dataset holds one task.",
                "Read each task into a --dataset of its own, or all of them with --gem ''.",
            )
        given = asdict(self)
        given["gem"] = gems[0] if gems else None
        return ReadOptions(**given)
