"""The conditions of a study: each gives one transcript for every document."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from asr.documents.reader import DOCUMENT_SUFFIXES, read_document
from asr.errors import InputError, UsageError, bad_option
from asr.transcript import Transcript
from pipeline.evaluation.study.degrade import Degradation, write_degraded
from pipeline.evaluation.study.design import DEFAULT_ERRORS, Design
from pipeline.evaluation.study.simulate import simulate_errors
from pipeline.inputs.discover import InputCourse, InputLecture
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
    """One source of transcripts in a study, such as a Whisper model or a simulated error rate."""

    name: str
    kind: str  # "clean", "recognized", "simulated" or "given" (another recognizer's transcripts)
    cache_key: object  # what its transcripts depend on, besides the documents and `name`
    make_transcripts: Callable[[], list[Transcript]]
    checks_references: bool = False  # whether a mismatch with its transcripts means that the reference is wrong


@dataclass(frozen=True)
class StudyContext:
    """The inputs, options and resources that all the conditions of a study share."""

    output: OutputFolder
    course: InputCourse
    design: Design
    recognition: Recognition
    monitor: RunMonitor
    workers: ProcessPool

    def recognize(self, model: str | None, degradation: Degradation | None = None) -> list[Transcript]:
        """Transcribe every recording with this model (None for the default), after degrading its audio if asked."""
        course = self.course
        if degradation:
            copies = [self._degraded_copy(lecture, degradation) for lecture in course.lectures]
            course = replace(course, lectures=copies)
        with closing(TranscriptLoader(self.output, replace(self.recognition, model=model), self.monitor)) as loader:
            transcripts = [transcript for _, transcript in loader.transcripts(course)]
        if len(transcripts) < len(course.lectures):
            raise InputError("a study needs every recording; mend or remove the one named above")
        return transcripts

    def _degraded_copy(self, lecture: InputLecture, degradation: Degradation) -> InputLecture:
        """The lecture with a degraded copy of its audio, which is written on first use and then kept."""
        digest = self.output.digest(lecture.path)
        key = DEGRADED_AUDIO.key(digest, degradation.kind, degradation.amount, self.design.seed)
        target = self.output.results.path(DEGRADED_AUDIO, key).absolute()
        if not target.exists():
            noise_seed = int(key[:8], 16)  # differs by recording, by degradation and by the study's seed
            try:
                list(self.workers.stream(write_degraded, lecture.path, target, degradation, noise_seed))
            except InputError as error:
                raise InputError(f"{lecture.path}: could not be degraded: {error}") from None
        return InputLecture(lecture.source, target)


def model_label(model: str) -> str:
    """A model's name in the report: as the user gave it, except that a folder is named without its path."""
    return model_name(model) if Path(model).expanduser().is_dir() else model


def _read_given_transcripts(folder: Path, sources: Sequence[str], condition_name: str) -> list[Transcript]:
    """Read another recognizer's transcript of each source: for talk.mp4, the file talk.mp4.* or else talk.*."""
    transcripts = []
    for source in sources:
        paths = (
            folder / f"{stem}{suffix}"
            for stem in (source, PurePosixPath(source).with_suffix(""))
            for suffix in DOCUMENT_SUFFIXES
        )
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise bad_option("transcripts", condition_name, f"{folder} has no transcript of {source}")
        try:
            transcripts.append(read_document(path))
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
    return transcripts


def _degradations(design: Design) -> dict[str, Degradation]:
    """The degradations that the design asks for, by their labels in the report."""
    degradations = {f"noise {snr:g} dB": Degradation("snr", snr) for snr in design.snrs}
    degradations |= {f"reverb {rt60:g} s": Degradation("reverb", rt60) for rt60 in design.reverbs}
    if design.telephone:
        degradations["telephone"] = Degradation("telephone", 0.0)
    return degradations


def plan_conditions(context: StudyContext, clean_transcripts: Sequence[Transcript]) -> Iterator[Condition]:
    """Yield the design's conditions. The clean one comes first, since the others are scored against its summaries."""
    design = context.design
    sources = [lecture.source for lecture in context.course.lectures]
    all_recordings = all(lecture.is_recording for lecture in context.course.lectures)
    if design.needs_audio and not all_recordings:
        raise UsageError("a study of models or of degraded audio needs every input to be a recording")
    use_defaults = not (design.needs_audio or design.errors or design.transcripts)
    yield Condition("clean", "clean", None, lambda: list(clean_transcripts))

    models: Sequence[str | None] = design.models
    if not models and all_recordings and (design.needs_audio or use_defaults):
        models = [None]  # the default model

    base_model = next(iter(models), None)  # `Design` gives the first model the degraded audio too
    transcript_options = replace(context.recognition, device=None, ray=None, threads=None, redo=False)

    def recognized(model: str | None, name_suffix: str = "", degradation: Degradation | None = None) -> Condition:
        return Condition(
            name=(model_label(model) if model else "default model") + name_suffix,
            kind="recognized",
            cache_key=(model and model_identity(model), degradation, design.seed, transcript_options),
            make_transcripts=partial(context.recognize, model, degradation),
            checks_references=degradation is None and model == base_model,
        )

    for model in models:
        yield recognized(model)
    for label, degradation in _degradations(design).items():
        yield recognized(base_model, f", {label}", degradation)

    def simulate(rate: float) -> list[Transcript]:
        return [simulate_errors(clean, rate, design.seed, source) for clean, source in zip(clean_transcripts, sources)]

    for rate in DEFAULT_ERRORS if use_defaults and not all_recordings else design.errors:
        yield Condition(f"simulated {100 * rate:g}%", "simulated", design.seed, partial(simulate, rate))
    for name, folder in design.transcripts.items():
        given = _read_given_transcripts(Path(folder), sources, name)
        cache_key = fingerprint([transcript.to_json() for transcript in given])
        yield Condition(name, "given", cache_key, partial(list, given))
