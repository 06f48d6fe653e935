"""Storing a transcript for each input, by recognition if it has none, and reading it back with its speakers."""

import logging
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from asr.documents.reader import read_document
from asr.documents.textfile import check_text_size
from asr.errors import InputError, RunError
from asr.files import replacing
from asr.language import DEFAULT_SCRIPT
from asr.sentences import in_script
from asr.speakers import with_speakers
from asr.transcript import Recognizer, Transcript
from pipeline.inputs.discover import InputCourse, InputLecture, find_courses, nothing_found, require_inputs
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.faults import catch_input_errors
from pipeline.runtime.threads import cores
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.results import TRANSCRIPTS
from pipeline.transcripts.cache import TranscriptCache, TranscriptRef, candidate_keys, turns_key
from prosody.features import normalize_prosody

if TYPE_CHECKING:
    from pipeline.transcripts.cluster import RayTranscriber
    from pipeline.transcripts.local import LocalTranscriber

log = logging.getLogger("lecsum")


@dataclass
class InputState:
    """One input, with what the run has made of it so far."""

    lecture: InputLecture
    digest: str = ""  # of the file at `lecture.path`; empty if that can't be read
    earlier: TranscriptRef | None = None  # the transcript that the last run used
    ref: TranscriptRef | None = None  # the transcript that this run uses
    fresh: bool = False  # whether this run had to recognize, diarize or read it
    problem: str | None = None  # why it failed
    result: str | None = None  # the name of its first output
    note: str = ""  # warnings for the report


class TranscriptLoader:
    """Gets inputs' transcripts: `identify` hashes an input, `prepare` stores what is missing, and `load` reads it."""

    def __init__(self, output: OutputFolder, options: Recognition, monitor: RunMonitor) -> None:
        self._output, self._options, self._monitor = output, options, monitor
        self.cache = TranscriptCache(output.results)
        self._transcriber: LocalTranscriber | RayTranscriber | None = None
        self._recognized_digests: set[str] = set()  # so that `redo` recognizes a recording only once in a run

    def close(self) -> None:
        """Unload the models."""
        if self._transcriber:
            self._transcriber.close()
            self._transcriber = None

    def fail(self, entry: InputState, problem: str) -> None:
        """Mark an input as failed, and tell the user why."""
        entry.problem = problem
        self._monitor.say(f"{entry.lecture.path}: {problem}")

    def identify(self, lecture: InputLecture) -> InputState:
        """Hash an input. One that can't be read gives a failed entry without a digest."""
        entry = InputState(lecture)
        with catch_input_errors(partial(self.fail, entry)):
            if lecture.path.exists() and not lecture.path.is_file() and not lecture.path.is_dir():
                raise InputError("not an ordinary file")
            entry.digest = self._output.digest(lecture.path)
        return entry

    def store_document(self, path: Path, language: str | None) -> TranscriptRef:
        """Store a copy of a caption or text file, so that the lecture can be loaded after its input is gone."""
        check_text_size(path)
        key = self._output.digest(path)
        if not (copy := self.cache.document(key)).exists() or self._output.digest(copy) != key:
            with path.open("rb") as original, replacing(copy) as file:
                shutil.copyfileobj(original, file)
        return TranscriptRef(key, key, path.suffix.lower(), language)

    def _recognized_ref(self, digest: str, key: str) -> TranscriptRef:
        model = candidate_keys(digest, self._options)[key]
        checksum = self._output.digest(self._output.results.path(TRANSCRIPTS, key))
        return TranscriptRef(key, checksum, script=self._options.script or DEFAULT_SCRIPT, model=model)

    def _find_stored(self, entry: InputState) -> TranscriptRef | None:
        """Find an undamaged stored transcript of the recording, preferring the one that the last run used."""
        earlier = entry.earlier
        keys = sorted(candidate_keys(entry.digest, self._options), key=lambda key: not earlier or key != earlier.key)
        for key in filter(partial(self._output.results.has, TRANSCRIPTS), keys):
            ref = self._recognized_ref(entry.digest, key)
            if (earlier and ref.checksum == earlier.checksum) or self.cache.has_transcript(key):
                return ref
            self._monitor.say(f"{entry.lecture.path}: its stored transcript was damaged, so it is recognized again")
            self.cache.remove(key)
        return None

    def _stored_turns_key(self, entry: InputState) -> str | None:
        key = turns_key(entry.digest, self._options)
        return key if self.cache.has_turns(key) else None

    def prepare(self, title: str, entries: Sequence[InputState]) -> None:
        """Store the transcripts and speaker turns that the entries lack, and set the `ref` of each usable entry."""
        options = self._options
        incomplete = []
        for entry in (entry for entry in entries if entry.digest):
            lecture = entry.lecture
            document = lecture.path if not lecture.is_recording else lecture.captions if options.captions else None
            with catch_input_errors(partial(self.fail, entry)):
                if document:
                    entry.ref = self.store_document(document, options.language)
                elif not options.redo or entry.digest in self._recognized_digests:
                    entry.ref = self._find_stored(entry)
                if not entry.ref or (options.speakers and lecture.is_recording and not self._stored_turns_key(entry)):
                    incomplete.append(entry)
        if incomplete:
            self._transcribe(title, incomplete)
        for entry in entries:
            if entry.ref and options.speakers and entry.lecture.is_recording:
                entry.ref = replace(entry.ref, turns=self._stored_turns_key(entry))

    def _transcribe(self, title: str, entries: Sequence[InputState]) -> None:
        """Recognize or diarize these recordings, as each needs. Copies of one file are processed once."""
        from pipeline.transcripts.cluster import RayTranscriber
        from pipeline.transcripts.local import LocalTranscriber, Task

        options = self._options
        self._monitor.stage(f"Transcribing {title}")
        if not self._transcriber:
            self._transcriber = (
                RayTranscriber(options, self._output.results, self._monitor)
                if options.ray
                else LocalTranscriber(options, self._output.results, cores(options.threads), self._monitor)
            )
        by_digest: dict[str, list[InputState]] = {}
        for entry in entries:
            by_digest.setdefault(entry.digest, []).append(entry)
        tasks = []
        for digest, copies in by_digest.items():
            with catch_input_errors(partial(self.fail, copies[0])):
                path = copies[0].lecture.path
                size = path.stat().st_size + 1  # never 0, since progress is divided by the total
                tasks.append(Task(path, digest, size, recognize=not all(entry.ref for entry in copies)))
        done_bytes = dict.fromkeys(tasks, 0.0)
        total_bytes = sum(task.size for task in tasks)
        lock = threading.Lock()

        def advance(task: Task, share: float) -> None:
            with lock:
                done_bytes[task] = share * task.size
                self._monitor.advance(sum(done_bytes.values()) / total_bytes)

        for task, result in self._transcriber.run(tasks, advance):
            advance(task, 1.0)
            log.debug("%s: %s", task.path, result)
            for entry in by_digest[task.digest]:
                entry.fresh = True
                if result.key and not entry.ref:
                    self._recognized_digests.add(entry.digest)
                    entry.ref = self._recognized_ref(entry.digest, result.key)
                if result.problem:
                    self.fail(entry, result.problem)

    def load(self, ref: TranscriptRef) -> Transcript:
        """Read a stored transcript and add its speakers. The user's edits are not applied."""
        if ref.suffix:
            if not (copy := self.cache.document(ref.key)).exists() or self._output.digest(copy) != ref.key:
                raise RunError("its stored copy is damaged or missing; name it as an input again")
            transcript = read_document(copy, ref.language, ref.suffix)
        else:
            transcript = self.cache.transcript(ref.key)
            transcript = replace(transcript, recognizer=transcript.recognizer or Recognizer(ref.model, version=1))
            if ref.script != DEFAULT_SCRIPT:
                converted = tuple(in_script(sentence, ref.script) for sentence in transcript.sentences)
                transcript = replace(transcript, sentences=converted)
        if not ref.turns or any(sentence.speaker for sentence in transcript.sentences):
            return transcript  # speakers that the captions name take precedence over diarization
        if any(sentence.start is None for sentence in transcript.sentences):
            return replace(
                transcript, warnings=(*transcript.warnings, "its script has no times, so it gets no speakers")
            )
        transcript = with_speakers(transcript, self.cache.turns(ref.turns))
        return replace(transcript, sentences=tuple(normalize_prosody(transcript.sentences)))

    def transcripts(self, course: InputCourse) -> Iterator[tuple[InputState, Transcript]]:
        """Yield each input that doesn't fail, with its transcript. This is for work that adds nothing to the notes."""
        entries = list(map(self.identify, course.lectures))
        self.prepare(course.title, entries)
        for entry in entries:
            loaded = None
            with catch_input_errors(partial(self.fail, entry)):
                loaded = entry.ref and self.load(entry.ref)
            if loaded and not entry.problem:
                yield entry, loaded


@contextmanager
def open_inputs(
    inputs: Sequence[Path], out: Path, options: Recognition, monitor: RunMonitor
) -> Iterator[tuple[OutputFolder, TranscriptLoader, list[InputCourse]]]:
    """Open `out` and find the inputs' courses, for a study or for training.

    Those need every input, so a folder that can't be read is an `InputError`.
    """
    require_inputs(inputs)
    with OutputFolder(out, monitor) as output, closing(TranscriptLoader(output, options, monitor)) as loader:
        courses, passed_over = find_courses(inputs, False, output.wrote)
        if failed := next((file for file in passed_over if file.status == "failed"), None):
            raise InputError(f"{failed.input}: {failed.note}")
        if not courses:
            raise nothing_found(inputs, passed_over)
        yield output, loader, courses
