"""The conditions of a study: each gives one transcript for every document."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from asr.documents.reader import DOCUMENTS, read_document
from asr.errors import InputError, UsageError, bad_option
from asr.transcript import Transcript
from pipeline.evaluation.study.degrade import write_degraded
from pipeline.evaluation.study.design import DEFAULT_ERRORS, Design
from pipeline.evaluation.study.simulate import corrupt
from pipeline.inputs.discover import Course, Lecture
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.results import DEGRADED_AUDIO
from pipeline.transcripts.cache import model_identity, model_name
from pipeline.transcripts.loader import TranscriptLoader


@dataclass(frozen=True)
class Condition:
    name: str
    kind: str  # clean, recognized, simulated or given
    identity: object  # what its transcripts depend on, beside the documents
    make: Callable[[], list[Transcript]]
    checks_references: bool = False  # a mismatch with its transcripts shows that a reference is the wrong one


@dataclass(frozen=True)
class Setting:
    output: OutputFolder
    course: Course
    design: Design
    recognition: Recognition
    monitor: RunMonitor
    workers: ProcessPool

    def recognize(self, model: str | None, degradation: tuple[str, float] | None = None) -> list[Transcript]:
        course = self.course
        if degradation:
            course = replace(course, lectures=[self._degraded(lecture, *degradation) for lecture in course.lectures])
        with closing(TranscriptLoader(self.output, replace(self.recognition, model=model), self.monitor)) as loader:
            transcripts = [transcript for _, transcript in loader.transcripts(course)]
        if len(transcripts) < len(course.lectures):
            raise InputError("a study needs every recording; mend or remove the one named above")
        return transcripts

    def _degraded(self, lecture: Lecture, kind: str, amount: float) -> Lecture:
        key = DEGRADED_AUDIO.key(self.output.digest(lecture.path), kind, amount, self.design.seed)
        if not (target := self.output.results.path(DEGRADED_AUDIO, key)).exists():
            try:
                list(
                    self.workers.stream(write_degraded, lecture.path, target.absolute(), kind, amount, int(key[:8], 16))
                )
            except InputError as error:
                raise InputError(f"{lecture.path}: could not be degraded: {error}") from None
        return Lecture(lecture.source, target.absolute())


def shown_model(model: str) -> str:
    """As the user gave it, but a folder by its name alone."""
    return model_name(model) if Path(model).expanduser().is_dir() else model


def _given(folder: Path, sources: Sequence[str], name: str) -> list[Transcript]:
    transcripts = []
    for source in sources:
        paths = (
            folder / f"{stem}{suffix}"
            for stem in (source, PurePosixPath(source).with_suffix(""))
            for suffix in DOCUMENTS
        )
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise bad_option("transcripts", name, f"{folder} has no transcript of {source}")
        try:
            transcripts.append(read_document(path))
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
    return transcripts


def conditions(setting: Setting, clean: Sequence[Transcript]) -> Iterator[Condition]:
    design = setting.design
    sources = [lecture.source for lecture in setting.course.lectures]
    audio = all(lecture.is_recording for lecture in setting.course.lectures)
    if design.needs_audio and not audio:
        raise UsageError("a study of models or of degraded audio needs every input to be a recording")
    nothing_asked = not (design.needs_audio or design.errors or design.transcripts)
    yield Condition("clean", "clean", None, lambda: list(clean))

    models: Sequence[str | None] = design.models or [None] * (audio and (design.needs_audio or nothing_asked))
    degradations = {f"noise {snr:g} dB": ("snr", snr) for snr in design.snrs} | {
        f"reverb {t:g} s": ("reverb", t) for t in design.reverbs
    }
    degradations |= {"telephone": ("telephone", 0.0)} if design.telephone else {}
    heard = [(model, "", None) for model in models] + [
        (models[0], f", {name}", how) for name, how in degradations.items()
    ]
    for model, label, how in heard:
        identity = model and model_identity(model), how, design.seed, setting.recognition.language
        yield Condition(
            f"{shown_model(model) if model else 'default model'}{label}",
            "recognized",
            identity,
            partial(setting.recognize, model, how),
            checks_references=how is None and model == models[0],
        )

    def simulated(rate: float) -> list[Transcript]:
        return [corrupt(transcript, rate, design.seed, source) for transcript, source in zip(clean, sources)]

    for rate in DEFAULT_ERRORS if nothing_asked and not audio else design.errors:
        yield Condition(f"simulated {100 * rate:g}%", "simulated", design.seed, partial(simulated, rate))
    for name, folder in design.transcripts.items():
        given = _given(Path(folder), sources, name)
        yield Condition(
            name, "given", fingerprint([transcript.to_json() for transcript in given]), partial(list, given)
        )
