import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.progress import Bar
from deltaknn_cli.cli.terminal import command_line, print_json, say, tell, warn
from deltaknn_cli.core.hearing import Listening
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.speech_records import transcriptions_record
from deltaknn_cli.workflows import transcribe as workflow
from deltaknn_cli.workflows.chat_writing import PARTICIPANT, REASON

STATES = {
    "written": "Wrote {}",
    "unchanged": "{} was done already",
    "corrected": "{} has been edited, so it is left as it is",
}


def transcribe(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIO", help="wav, mp3, m4a, flac or mp4 files, or folders."),
    ],
    *,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the transcripts.")],
    namesake: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Someone else than the forgotten one with this code."),
    ] = None,
    listening: Listening,
    runtime: Annotated[Runtime, ("threads",)],
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Write a CHAT transcript of each recording, with fillers, pauses, times and speakers.

    A transcript that someone has edited is never overwritten. The exit status is 1 if any
    recording could not be used.

    Example: deltaknn transcribe recordings/ --output transcripts/
    """
    try:
        with Bar() as bar:
            transcriber = workflow.Transcriber(listening, bar, runtime.threads)
            result = workflow.transcribe(db, paths, output, transcriber, namesake or ())
    except KeyboardInterrupt:
        tell("Stopped. The finished transcripts are kept: run the same command to go on.")
        raise
    for each in result.done:
        warn(f"{each.audio}: {w}" for w in each.notes.warnings if each.state != "corrected")
    for audio, code in result.withdrawn.items():
        doubt = f" If {code} is someone else, add --namesake {shlex.quote(code)}." if code else ""
        tell(f"Left out {audio}, as its participant has withdrawn.{doubt}")
    for failure in result.failed:
        tell(f"Error: {failure.error}", "red")
    if as_json:
        print_json(transcriptions_record(result))
    elif result.done:
        _show(result, output)
    if result.failed:
        raise typer.Exit(1)


def _show(result: workflow.Transcriptions, output: Path) -> None:
    for each in result.done:
        say(f"{STATES[each.state].format(each.path)}.", "bold")
        if each.state != "corrected":
            counts = Counter(speaker for word, speaker in each.words if word.text)
            shares = ", ".join(f"{count} by {who}" for who, count in counts.items())
            say(f"  Words: {shares}. Language: {each.notes.language}.")
            say(f"  The participant, {PARTICIPANT}, is {each.notes[REASON]}.")
    if result.failed:
        say(f"{len(result.failed)} of {len(result.failed) + len(result.done)} could not be used.")
    say(f"Check the transcripts against the sound, then run `{command_line('ingest', output)}`.")


COMMANDS: o.Commands = {"transcribe": transcribe}
