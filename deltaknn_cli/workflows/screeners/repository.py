"""Finding a screener, in the store or in a file, and writing one out."""

import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from deltaknn_cli.core.batteries import task_and_name
from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.transcripts import Example, Transcript, each_text, labelled, with_numbers
from deltaknn_cli.methods.catalogue import USUAL_MEMBERS, method_named
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.store.screeners import ScreenerEntry
from deltaknn_cli.store.store import Store, open_store
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.outputs import check_outputs
from deltaknn_cli.workflows.screeners import screener_file
from deltaknn_cli.workflows.screeners.screener import MOST_MEMBERSHIP_AUC, Screener

SUFFIX = ".screener"
LARGEST_FILE = 256 << 20

log = logging.getLogger(__name__)


def is_file_name(name: str) -> bool:
    return name.lower().endswith(SUFFIX) or len(Path(name).parts) > 1


def find(store: Store, name: str) -> Screener:
    """A screener, by its name in the store or by its file."""
    if entry := store.screeners.named(name):
        return load(store, entry)
    if not (is_file_name(name) or Path(name).is_file()):
        known = some([entry.name for entry in store.screeners.all() if not entry.retired])
        raise DeltaKnnError(
            f"The store {store.path} has no screener {name!r}.",
            f"Choose from {known}." if known else "Run `deltaknn fit` to make one.",
        )
    with Path(name).open("rb") as file:
        return screener_file.decode(file.read(LARGEST_FILE), name)


def load(store: Store, entry: ScreenerEntry) -> Screener:
    if entry.retired:
        raise DeltaKnnError(_retirement(entry), _way_to_replace(store, entry))
    content = store.screeners.content(entry.name)
    return screener_file.decode(content, f"{entry.name} in {store.path}")


@dataclass(frozen=True)
class DefaultScreener:
    """The screener that `classify` applies unless one is named, with its training texts."""

    screener: Screener
    training: list[Example]
    automatic: bool


def default_screener(dataset: OpenDataset) -> DefaultScreener | None:
    """The latest screener that the user fitted, or else the last build's. Never an older one."""
    entries = sorted(dataset.store.screeners.of(dataset.name), key=lambda entry: entry.automatic)
    if not entries:
        return None
    entry = entries[0]
    if entry.automatic and entry.retired:
        log.warning("%s %s", _retirement(entry), _way_to_replace(dataset.store, entry))
        return None
    screener = load(dataset.store, entry)
    if entry.automatic and not is_of_last_build(dataset, screener):
        return None
    training = _learnt_from(dataset, screener)
    if data_digest(training) != screener.data_digest:
        raise DeltaKnnError(
            f"Labels or texts that the screener {screener.name} learnt from have since been "
            "corrected, so its verdicts may be wrong.",
            f"{_way_to_replace(dataset.store, entry, screener)} `--screener "
            f"{shlex.quote(screener.name)}` still applies it as it was.",
        )
    if screener.reading is None:
        # The first file format keeps too little to tell a text of another task.
        screener = replace(screener, norms={"": TrainingNorms.of(training, screener.task)})
    return DefaultScreener(screener, training, entry.automatic)


def is_of_last_build(dataset: OpenDataset, screener: Screener) -> bool:
    build = dataset.last_build
    if build is None or build.imported_from:
        return False
    return (build.settings.key(), dataset.task) == (screener.build.key(), screener.task)


def examples_for(dataset: OpenDataset, screener: Screener) -> list[Example]:
    """All that the dataset now holds for such a screener to learn from, text by text."""
    target = screener.method.target
    return with_numbers(dataset.documents, target) if target else labelled(dataset.documents)


def data_digest(examples: Sequence[Example]) -> str:
    return digest([(*example.key, example.value) for example in each_text(examples)])


def has_learnt_from(store: Store, screener: Screener) -> Callable[[Transcript], bool] | None:
    """A test of whether the screener saw a text or its participant. None if another store fitted
    it.
    """
    if (origin := store.screeners.origin(screener.fingerprint)) is None:
        return None
    entry = store.screeners.named(origin.name)
    if entry and not entry.retired and load(store, entry).fingerprint == screener.fingerprint:
        learnt = store.screeners.people(entry.name)
    else:
        # It was retired or replaced, so anyone in its dataset may have been among its people.
        stored = (document.transcript for document in store.documents.of(origin.dataset))
        learnt = [(text.participant, text.digest) for text in stored]
    people, texts = {person for person, _ in learnt}, {text for _, text in learnt}
    return lambda transcript: (
        transcript.participant in people or not texts.isdisjoint(transcript.digests)
    )


@contextmanager
def store_for(db: Path, screener: str | None) -> Iterator[Store]:
    """The store, or a temporary one for a site that was only sent a screener's file."""
    if screener and Path(screener).is_file() and not db.exists():
        with TemporaryDirectory() as scratch, open_store(Path(scratch, db.name), True) as store:
            yield store
    else:
        with open_store(db) as store:
            yield store


def export(dataset: OpenDataset, path: Path, name: str | None) -> None:
    check_outputs(screener=path, db=dataset.store.path)
    if name and not dataset.store.screeners.named(name) and Path(name).is_file():
        raise UsageError(f"{name} is a file already.", "Give the name that `status` shows.")
    fix = f"Run `{dataset.command('fit')} --shareable`, and export that."
    if name:
        screener = find(dataset.store, name)
    elif default := default_screener(dataset):
        screener = default.screener
    else:
        raise DeltaKnnError(f"The dataset {dataset.name!r} has no screener.", fix)
    if not screener.shareable:
        if screener.membership_auc is not None:
            fix = "Ingest more people, or leave out --methods, and fit it again."
        raise DeltaKnnError(
            f"The screener {screener.name} cannot leave this store: {why_not_shareable(screener)}.",
            fix,
        )
    dataset.store.written.note_screener(path, screener.name)
    write_file(path, screener_file.encode(screener))


def why_not_shareable(screener: Screener) -> str:
    if holders := [name for name in screener.method.members if not method_named(name).linear]:
        return f"it holds the training transcripts, for {' and '.join(holders)}"
    if screener.membership_auc is None:
        return "its weights can give away its people's diagnoses"
    return (
        "it is surer of its own people than of others, so anyone who holds a transcript could "
        f"learn that person's diagnosis (AUC {screener.membership_auc:.2f}; the limit is "
        f"{MOST_MEMBERSHIP_AUC})"
    )


@dataclass(frozen=True)
class ScreenerStatus:
    """A stored screener, and whether its dataset has changed since it was fitted."""

    entry: ScreenerEntry
    screener: Screener | None
    """None once it is retired."""
    data_moved_on: bool = False
    corrected: bool = False


def statuses(dataset: OpenDataset) -> Iterator[ScreenerStatus]:
    for entry in dataset.store.screeners.of(dataset.name):
        if entry.retired:
            yield ScreenerStatus(entry, None)
            continue
        screener = load(dataset.store, entry)
        learnt = _learnt_from(dataset, screener)
        now = learnt if screener.cohort else examples_for(dataset, screener)
        changed = (data_digest(examples) != screener.data_digest for examples in (now, learnt))
        yield ScreenerStatus(entry, screener, *changed)


def _learnt_from(dataset: OpenDataset, screener: Screener) -> list[Example]:
    """Those of its training texts that the dataset still holds, as they are labelled now."""
    learnt = set(dataset.store.screeners.people(screener.name))
    return [
        example
        for example in examples_for(dataset, screener)
        if (example.transcript.participant, example.transcript.digest) in learnt
    ]


def _retirement(entry: ScreenerEntry) -> str:
    return (
        f"The screener {entry.name} was retired on {entry.retired}, when someone whom it learnt "
        "from was forgotten."
    )


def _way_to_replace(store: Store, entry: ScreenerEntry, screener: Screener | None = None) -> str:
    dataset = OpenDataset(store, entry.dataset)
    build = f"`{dataset.build_command} --resume`"
    if entry.automatic:
        return f"Run {build} to make it again."
    fit = " ".join([dataset.command("fit"), *(_flags_of(screener) if screener else ())])
    return (
        f"Run {f'{build} and then ' * bool(screener and screener.matrices)}`{fit}` to make another."
    )


def _flags_of(screener: Screener) -> Iterator[str]:
    method, shared = screener.method, screener.method.fewest_people > 1
    plain = {task_and_name(member)[1] for member in method.members}
    if not (shared or set(USUAL_MEMBERS) >= plain >= {"ngram", "lr"}):
        yield f"--methods {','.join(method.members)}"
    yield from ["--shareable"] * shared
    yield from map(shlex.quote, screener.cohort)
    for flag, value in (("--sensitivity", method.sensitivity), ("--target", method.target)):
        yield from [f"{flag} {shlex.quote(str(value))}"] * bool(value)
