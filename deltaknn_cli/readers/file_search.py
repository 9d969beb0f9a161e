"""Finds the input files under the given paths, and says why the others are skipped."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from deltaknn_cli.core.codes import is_occasion
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.limits import MAX_NESTING
from deltaknn_cli.readers.options import SkippedInput
from deltaknn_cli.readers.people.corpora import (
    ABOUT_A_CORPUS,
    PITT_TASKS,
    may_be_a_person,
    names_the_task,
    of_another_task,
    other_task,
)

AUDIO = "audio or video, which must be transcribed first"
MEDIA = {
    *(".wav", ".mp3", ".m4a", ".flac", ".ogg", ".oga", ".opus", ".aac", ".wma", ".aif", ".aiff"),
    *(".aifc", ".amr", ".au", ".caf", ".dss", ".ds2", ".m4b", ".mka", ".mp2", ".sph", ".w64"),
    *(".wv", ".ac3", ".3ga", ".weba", ".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mts"),
    *(".m2ts", ".3gp", ".3g2", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".mxf", ".ogv", ".vob"),
}
UNKNOWN = "not a known format; if it is a transcript, save it as .txt, and if a recording, as .wav"
CONVERTIBLE = "to have it read, "
"""Opens the reason for skipping a file that is likely to be a transcript."""

_HIDDEN = "a hidden or system file"
_OPEN_IT = "open it in the program that made it, and save it as .docx or .txt"
_REMEDIES = {
    ".doc": f"{CONVERTIBLE}open it in Word or LibreOffice, and save it as .docx",
    **dict.fromkeys((".pages", ".wpd", ".wps", ".gdoc", ".docm"), f"{CONVERTIBLE}{_OPEN_IT}"),
    **dict.fromkeys((".trs", ".exb", ".flk", ".fln", ".otr"), f"{CONVERTIBLE}export it as text"),
    **dict.fromkeys(
        (".numbers", ".xlsb", ".sas7bdat", ".rds"), "a table; save it as .xlsx or .csv"
    ),
    **dict.fromkeys((".zip", ".gz", ".tgz", ".tar", ".7z", ".rar"), "an archive; unpack it"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".svg", ".tif", ".tiff"), "a picture"),
}
_ORIGINALS = (".docx", ".odt", ".rtf", ".txt", ".TXT", ".cha")
_SYSTEM = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_ABOUT = re.compile(r"\d*[_ -]?(?:read[_ -]?me|licen[cs]e|changelog|copying)(?![a-z]).*", re.I)
_NOTES = re.compile(
    r"(?:.*[ _.-])?(?:notes?|logs?|to[ _-]?do|instructions?|protocol|codebook|consent|requirements"
    r"|(?:md5|sha\d+|check)sums?|manifest|metadata|info|memo"
    r"|summary|(?:recordingnew)?chat)[ _-]?\d*\.(?:txt|docx?|odt|rtf|pdf|md|pages)",
    re.IGNORECASE,
)
_LABELS = re.compile(r"(?:labels?|diagnos[ie]s|groups?)\.txt", re.IGNORECASE)
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?:[ _-]?(?:theft|description))?(?![^\W_])", re.IGNORECASE)
_ANY_RECORDING = re.compile(
    r"(?:audio_)?transcript(?:ion)?(?:_(?:timestamps|maxqda|nvivo))?|meeting_saved_closed_caption"
    r"|audio|recording|output|asrOutput|result|speech|text|interview|captions|subtitles",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class InputFile:
    """A file that was found, and where it lies."""

    path: Path
    folders: tuple[str, ...]
    """The names that may give its label, outermost first."""
    depth: int
    """How far below the given path it lies: 0 if the user named this very file."""
    has_namesake: bool = False
    """Another numbered folder has a file of this name."""

    def id(self, gem: str | None) -> str:
        """The document's id: the file's stem, or else its folder's name.

        aTrain, Zoom and many labs make a folder for each recording, with the same names.
        """
        stem = self.path.stem
        if self.has_namesake or _ANY_RECORDING.fullmatch(stem) or names_the_task(stem, gem):
            folder = absolute(self.path).parent
            if self.depth > 1 or (folder / "metadata.txt").exists():
                return folder.name
        return stem

    @property
    def is_named_like_labels(self) -> bool:
        return bool(_LABELS.fullmatch(self.path.name))

    @property
    def is_named_like_notes(self) -> bool:
        return bool(self.depth) and is_named_like_notes(self.path)


SearchResult = InputFile | SkippedInput | DeltaKnnError


def find_files(paths: Sequence[Path], transcribed: Collection[Path] = ()) -> Iterator[SearchResult]:
    seen: set[Path] = set()
    for path in paths:
        for item in _walk(InputFile(path, _folders_around(path), 0), seen):
            if isinstance(item, InputFile) and item.path not in transcribed:
                reason = _reason_to_skip(item)
                yield SkippedInput(str(item.path), reason) if reason else item
            else:
                yield item


def with_namesakes(finds: Sequence[SearchResult]) -> list[SearchResult]:
    """Marks the files whose name is shared with other people's files.

    A name with no number in it, alone in each of several people's folders, names nobody.
    """
    stems = defaultdict(set)
    for item in finds:
        if (
            isinstance(item, InputFile)
            and item.depth > 1
            and may_be_a_person(item.path.parent.name)
        ):
            stems[item.path.parent].add(item.path.stem)
    alone = Counter(
        stem for in_folder in stems.values() if len(in_folder) == 1 for stem in in_folder
    )
    shared = {s for s in alone if alone[s] > 1 and not (re.search(r"\d", s) or is_occasion(s))}
    return [
        replace(item, has_namesake=True)
        if isinstance(item, InputFile) and item.path.stem in shared and item.path.parent in stems
        else item
        for item in finds
    ]


def of_the_corpus_task(item: SearchResult, gem: str | None) -> SearchResult:
    """Skips a file or a recording that a corpus's layout gives to another task."""
    is_audio = isinstance(item, SkippedInput) and item.reason == AUDIO
    if isinstance(item, DeltaKnnError) or not (is_audio or isinstance(item, InputFile)):
        return item
    task = other_task(Path(item.path), gem)
    return SkippedInput(str(item.path), of_another_task(task, gem)) if task else item


def of_one_task(finds: Sequence[SearchResult], gem: str | None) -> Iterator[SearchResult]:
    """Skips the files of other tasks.

    Beside `p7_cookie.txt`, the file `p7_fluency.txt` is the same person at another task.
    """
    places = {
        place
        for item in finds
        if isinstance(item, InputFile)
        for word, place in _words_in_place(item)
        if names_the_task(word, gem)
    }
    for item in finds:
        if not (places and isinstance(item, InputFile) and item.depth):
            yield item
        elif tasks := [
            word
            for word, place in _words_in_place(item)
            if place in places and not (names_the_task(word, gem) or _is_no_task(word, item))
        ]:
            yield SkippedInput(str(item.path), of_another_task(tasks[0], gem))
        else:
            yield item


def _words_in_place(file: InputFile) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Each word of a name, and its folder's name, with all that is around it."""
    stem, folder = file.path.stem, file.path.parent
    if file.depth > 1:
        yield folder.name, (folder.parent, file.path.name)
    for word in _WORD.finditer(stem):
        around = stem[: word.start()], stem[word.end() :]
        yield word[0], (folder, *around, file.path.suffix)


def _is_no_task(word: str, file: InputFile) -> bool:
    """Whether a word of a name is no task.

    A folder of just `cookie.txt` and `anna.txt` is no one person's.
    """
    is_someones = any(map(str.isdigit, file.path.stem + absolute(file.path).parent.name))
    return is_occasion(word) or not is_someones


def is_named_like_notes(path: Path) -> bool:
    return bool(_NOTES.fullmatch(path.name))


def absolute(path: Path) -> Path:
    """The absolute path without `..`, but with links as the user sees them."""
    return Path(os.path.normpath(path.absolute()))


def without_extension(name: str) -> str:
    """The id of the recording that a table names by its file."""
    file = PureWindowsPath(name)
    return file.stem if file.suffix.lower() in (*FORMATS, *MEDIA) else name


def _walk(file: InputFile, seen: set[Path]) -> Iterator[SearchResult]:
    path = file.path
    try:
        is_folder = stat.S_ISDIR(path.stat().st_mode)
        children = sorted(child.name for child in path.iterdir()) if is_folder else []
    except OSError as error:
        yield unreadable(error)
        return
    # Links may lead in a circle, and a file may be named twice.
    if (key := path.resolve() if is_folder else path.absolute()) in seen:
        return
    seen.add(key)
    if not is_folder:
        yield file
    elif file.depth > MAX_NESTING:
        yield DeltaKnnError(f"{path} is over {MAX_NESTING} folders deep.", "Move it up.")
    else:
        for name in children:
            if _SYSTEM.fullmatch(name):
                yield SkippedInput(str(path / name), _HIDDEN)
            else:
                yield from _walk(
                    InputFile(path / name, (*file.folders, path.name), file.depth + 1), seen
                )


def unreadable(error: OSError) -> DeltaKnnError:
    if isinstance(error, FileNotFoundError):
        return DeltaKnnError(f"{error.filename} does not exist.", "Check the path.")
    return DeltaKnnError(
        f"{error.filename} cannot be read: {error.strerror}.", "Check the path and its permissions."
    )


def _folders_around(path: Path) -> tuple[str, ...]:
    """The nearest folders, whose names may give a label.

    Folders further up, such as a project named `dementia`, say nothing about a file.
    """
    folder = absolute(path) if path.is_dir() else absolute(path).parent
    if folder.name.casefold() in (*PITT_TASKS, "transcripts", "transcription"):
        return folder.parent.name, folder.name
    return (folder.name,)


def _reason_to_skip(file: InputFile) -> str | None:
    path, suffix = file.path, file.path.suffix.lower()
    if _SYSTEM.fullmatch(path.name):
        return _HIDDEN
    if _ABOUT.fullmatch(path.name):
        return "a README or licence"
    if file.depth and path.name in ABOUT_A_CORPUS:
        return "describes the corpus, and holds neither transcripts nor labels"
    if suffix in MEDIA:
        return AUDIO
    if suffix not in FORMATS:
        return _REMEDIES.get(suffix, UNKNOWN)
    if suffix == ".pdf" and file.depth and any(path.with_suffix(s).exists() for s in _ORIGINALS):
        return "a printed copy of a file that was read"
    return None if path.is_file() else "not a regular file"
