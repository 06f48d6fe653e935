"""A course's transcripts: recognized where they are missing, then read with their speakers and corrections."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from asr.documents import read_document
from asr.sentences import in_traditional_script
from asr.speakers import with_roles, with_speakers
from asr.transcript import InputError, Transcript, UsageError, cause
from pipeline.corrections import corrected, edited_text
from pipeline.discover import Course, Lecture, find_courses
from pipeline.fingerprints import fingerprint
from pipeline.ledger import Ledger
from pipeline.options import Recognition
from pipeline.progress import Progress
from pipeline.store import Store, turns_key
from pipeline.worker import cores
from prosody.features import normalize

if TYPE_CHECKING:
    from pipeline.cluster import Cluster
    from pipeline.transcriber import Transcriber

EDITABLE = (".json", ".srt", ".vtt")


@dataclass
class Entry:
    """A lecture during a run."""

    lecture: Lecture
    name: str  # under the output folder, before an output's suffix
    document: Path | None = None  # what is read in place of recognition
    digest: str = ""  # of the lecture's own file
    key: str | None = None  # of its stored transcript, or its document's digest
    turns: str | None = None
    origin: str = ""  # what its outputs are made from, corrections aside
    edits: list[tuple[str, str]] = field(default_factory=list)  # edited outputs and their digests, oldest first
    fresh: bool = False
    problem: str | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return self.lecture.source, self.origin, self.turns, self.edits


class Library:
    def __init__(self, ledger: Ledger, options: Recognition, progress: Progress) -> None:
        self._ledger, self._options, self._progress = ledger, options, progress
        self.store = Store(ledger.work)
        self._transcriber: Transcriber | Cluster | None = None

    def close(self) -> None:
        """Unload the models."""
        if self._transcriber:
            self._transcriber.close()
            self._transcriber = None

    def fail(self, entry: Entry, problem: str) -> None:
        entry.problem = problem
        self._progress.say(f"{entry.lecture.path}: {problem}")

    def gather(self, course: Course) -> list[Entry]:
        """An entry for each lecture, with all slow work done. One that can't be used has no key."""
        entries = [Entry(x, course.name(x.source)) for x in course.lectures]
        for entry in entries:
            lecture = entry.lecture
            entry.document = (
                lecture.path if not lecture.is_recording else lecture.captions if self._options.captions else None
            )
            try:
                if lecture.path.exists() and not lecture.path.is_file() and not lecture.path.is_dir():
                    raise OSError("not an ordinary file")
                entry.digest = self._ledger.digest(lecture.path)
                entry.key = (
                    self._ledger.digest(entry.document)
                    if entry.document
                    else self.store.find(entry.digest, self._options)
                )
            except OSError as error:
                self.fail(entry, cause(error))
        heard = [entry for entry in entries if not entry.document and not entry.problem]
        if lacking := [e for e in heard if not e.key or (self._options.speakers and not self._turns(e))]:
            self._transcribe(course, lacking)
        for entry in entries:
            if entry.key:
                entry.turns = self._turns(entry) if self._options.speakers else None
                entry.origin = fingerprint(
                    entry.key, *([self._options.language] if entry.document else [self._options.script])
                )
                entry.edits = self._edits(entry)
        return entries

    def _turns(self, entry: Entry) -> str | None:
        return key if self.store.has(key := turns_key(entry.digest, self._options)) else None

    def _transcribe(self, course: Course, entries: Sequence[Entry]) -> None:
        from pipeline.cluster import Cluster
        from pipeline.transcriber import Task, Transcriber

        self._progress.stage(f"Listening to {course.title}")
        self._ledger.sweep(self.store.folder)
        if not self._transcriber:
            local = not self._options.ray
            self._transcriber = (
                Transcriber(self._options, self.store, cores(), self._progress.say)
                if local
                else Cluster(self._options, self.store)
            )
        copies: dict[str, list[Entry]] = {}
        for entry in entries:
            copies.setdefault(entry.digest, []).append(entry)
        sizes = {
            Task(same[0].lecture.path, digest): same[0].lecture.path.stat().st_size + 1
            for digest, same in copies.items()
        }
        done = dict.fromkeys(sizes, 0.0)
        total = sum(sizes.values())
        lock = threading.Lock()

        def advance(task: Task, share: float) -> None:
            with lock:
                done[task] = share * sizes[task]
                self._progress.advance(sum(done.values()) / total)

        for task, result in self._transcriber.run(list(sizes), advance):
            advance(task, 1.0)
            for entry in copies[task.digest]:
                entry.key, entry.fresh = result.key, True
                if result.problem:
                    self.fail(entry, result.problem)

    def _edits(self, entry: Entry) -> list[tuple[str, str]]:
        edited = {name: origin for suffix in EDITABLE for name, origin in self._ledger.edited(entry.name + suffix)}
        for name in (name for name, origin in edited.items() if origin != entry.origin):
            self._progress.say(f"{self._ledger.out / name}: its edits are to an earlier transcript, and are not used")
        paths = sorted(
            (self._ledger.out / name for name, o in edited.items() if o == entry.origin), key=os.path.getmtime
        )
        return [(str(path.relative_to(self._ledger.out)), self._ledger.digest(path)) for path in paths]

    def transcript(self, entry: Entry) -> Transcript | None:
        """None, with the entry's problem set, if it can't be read."""
        if not entry.key:
            return None
        try:
            transcript = (
                read_document(entry.document, self._options.language)
                if entry.document
                else self.store.transcript(entry.key)
            )
            if not entry.document and self._options.script == "traditional":
                transcript = replace(transcript, sentences=tuple(map(in_traditional_script, transcript.sentences)))
            if entry.turns:
                transcript = with_speakers(transcript, self.store.read(entry.turns))
                transcript = replace(transcript, sentences=tuple(normalize(transcript.sentences)))
        except (InputError, OSError) as error:
            self.fail(entry, cause(error))
            return None
        versions = []
        for path in (self._ledger.out / name for name, _ in entry.edits):
            try:
                versions.append(edited_text(path, transcript))
            except InputError as error:
                self._progress.say(f"{path}: its edits are not used: {error}")
        return with_roles(corrected(transcript, versions) if versions else transcript)


@contextmanager
def open_library(
    inputs: Sequence[Path], out: Path, subfolders: bool, options: Recognition, progress: Progress
) -> Iterator[tuple[Ledger, Library, list[Course]]]:
    if not inputs:
        raise UsageError("name at least one recording, caption file or folder")
    if not any(path.exists() for path in inputs):
        raise UsageError(f"{', '.join(map(str, inputs))}: no such file or folder")
    with Ledger(out, progress.say) as ledger, closing(Library(ledger, options, progress)) as library:
        yield ledger, library, find_courses(inputs, subfolders, ledger.wrote)
