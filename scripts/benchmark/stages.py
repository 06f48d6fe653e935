"""The time of each stage, run one after another. In a real run, reading and prosody overlap recognition."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from asr.audio.tracks import open_speech_track
from asr.audio.windows import cut_windows
from asr.device import choose_device
from asr.documents.reader import read_document
from asr.transcript import Transcript
from asr.whisper.checkpoint.reader import open_checkpoint
from asr.whisper.engine import Engine
from asr.whisper.fallback import FallbackDecoder
from asr.whisper.load import choose_backend
from asr.whisper.recognizer import recognize, to_sentences
from asr.whisper.weights import load_weights
from pipeline.inputs.discover import find_courses
from pipeline.runtime.threads import cores
from prosody.contour import HOP_SAMPLES, track_contour
from prosody.features import measure_prosody, normalize_prosody
from scripts.benchmark.clock import Clock
from summarize.analysis import Analysis
from summarize.compress.compressor import Compressor
from summarize.course import rank
from summarize.options import Length, RankingOptions

MIN_PRINTED_SECONDS = 1e-3


def _transcribe(path: Path, engine: Engine, clock: Clock) -> Transcript:
    with clock("decode"), open_speech_track(path) as recording:
        blocks = list(recording.blocks())
    with clock("find speech"):
        windows = list(filter(len, cut_windows(blocks)))
    with clock("recognize"), ThreadPoolExecutor(engine.capacity) as pool:
        window_transcripts = list(recognize(FallbackDecoder(engine), windows, None, pool))
    with clock("track pitch"):
        contours = [track_contour(window.samples) for window in windows]
    with clock("measure words"):
        window_transcripts = [
            replace(passage, words=measure_prosody(passage.words, contour, window.times(HOP_SAMPLES)))
            for passage, contour, window in zip(window_transcripts, contours, windows)
        ]
        return Transcript(
            tuple(normalize_prosody(to_sentences(window_transcripts))), duration=recording.decoded_seconds
        )


def _summarize(transcripts: list[Transcript], device: str | None, clock: Clock) -> None:
    with clock("words and tags"):
        analysis = Analysis(transcripts, RankingOptions(device=device))
    for stage in ("terms", "chapter_starts", "topics", "term_scores"):
        with clock(stage.replace("_", " ")):
            getattr(analysis, stage)  # computed on first access
    with clock("score, order and name"):
        ranking = rank(analysis)
    with clock("prepare to compress"):
        compressor = Compressor(transcripts, ranking)
    for stage, ratio in (("compress one summary", 0.1), ("compress one whole lecture", 1)):
        with clock(stage):
            compressor.compress(0, Length(ratio).cut(transcripts[0].sentences, ranking.lectures[0].passages), 0.75)


def run(folder: Path, model: str, device: str | None) -> None:
    clock = Clock()
    lectures = find_courses([folder], False, lambda path: False)[0][0].lectures
    with clock("read text"):
        transcripts = [read_document(lecture.path) for lecture in lectures if not lecture.is_recording]
    recognized = []
    if recordings := [lecture.path for lecture in lectures if lecture.is_recording]:
        with clock("load the model"):
            engine = Engine(load_weights(open_checkpoint(model), choose_backend(choose_device(device))), cores())
        with clock("load librosa"):
            import_module("librosa.core.pitch")
        with engine:
            recognized = [_transcribe(path, engine, clock) for path in recordings]
    _summarize(transcripts + recognized, device, clock)
    audio_seconds = sum(transcript.duration or 0 for transcript in recognized)
    for stage, seconds in clock.seconds.items():
        if seconds > MIN_PRINTED_SECONDS:
            speed = f"{audio_seconds / seconds:9.0f}x real time" if audio_seconds else ""
            print(f"{stage:28}{seconds:8.2f} s{speed}")
