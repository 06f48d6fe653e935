"""Time lecsum.

python -m scripts.benchmark stages FOLDER [--model small]   each stage apart, on a folder of recordings or captions
python -m scripts.benchmark engine [--device cuda]          the engine on random weights: needs no download
python -m scripts.benchmark process COMMAND...              any command's wall time, and its processes' peak memory
"""

import argparse
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from asr.whisper.checkpoint import Shape

SECONDS: dict[str, float] = defaultdict(float)
SHAPES = {"tiny": (80, 384, 6, 4, 4), "small": (80, 768, 12, 12, 12), "large-v3-turbo": (128, 1280, 20, 32, 4)}


@contextmanager
def timed(stage: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    SECONDS[stage] += time.perf_counter() - began


def stages(folder: Path, model: str, device: str | None) -> None:
    """One after another; in a real run, reading overlaps recognition."""
    with timed("imports"):
        from concurrent.futures import ThreadPoolExecutor

        from asr.device import choose_device
        from asr.documents import read_document
        from asr.listen import Listener
        from asr.recognize import Passage, recognize, to_sentences
        from asr.speech import find_windows, open_speech
        from asr.transcript import Transcript
        from asr.whisper.checkpoint import open_checkpoint
        from asr.whisper.engine import Engine
        from asr.whisper.weights import choose_backend, load_weights
        from pipeline.discover import find_courses
        from pipeline.library import cores
        from prosody.contour import HOP, track
        from prosody.features import measure, normalize
        from summarize.analysis import Analysis
        from summarize.compress.compressor import Compressor
        from summarize.course import rank
        from summarize.notes import Length
    lectures, transcripts, audio = find_courses([folder], False, lambda path: False)[0].lectures, [], 0.0
    with timed("load the model"):
        engine = Engine(load_weights(open_checkpoint(model), choose_backend(choose_device(device))), cores())
    with engine, ThreadPoolExecutor(engine.capacity) as pool:
        for lecture in lectures:
            if not lecture.is_recording:
                with timed("read text"):
                    transcripts.append(read_document(lecture.path))
                continue
            with timed("decode"), open_speech(lecture.path) as recording:
                blocks = list(recording.blocks())
            with timed("find speech"):
                windows = list(filter(len, find_windows(blocks)))
            with timed("recognize"):
                passages = list(recognize(Listener(engine), windows, None, pool))
            with timed("prosody"):
                words = [measure(p.words, track(w.samples), w.times(HOP)) for p, w in zip(passages, windows)]
                transcripts.append(Transcript(tuple(normalize(to_sentences(Passage(own, "", 0) for own in words)))))
            audio += recording.played
    with timed("words and tags"):
        analysis = Analysis(transcripts)
    for stage in ("terms", "chapter_starts", "topics", "term_scores"):
        with timed(stage.replace("_", " ")):
            getattr(analysis, stage)
    with timed("score, order and name"):
        ranking = rank(analysis)
    with timed("prepare to compress"):
        compressor = Compressor(transcripts, ranking)
    for stage, ratio in (("compress one summary", 0.1), ("compress one whole lecture", 1)):
        with timed(stage):
            compressor.compress(0, Length(ratio).cut(transcripts[0].sentences, ranking.lectures[0].order), 0.75)
    for stage, seconds in SECONDS.items():
        print(f"{stage:28}{seconds:8.2f} s" + (f"{audio / seconds:9.0f}x real time" if audio else ""))


def _random_tensor(shape: "Shape", name: str) -> "np.ndarray | None":
    import numpy as np

    width = shape.width
    sizes = {
        "proj_out": None,
        r"fc1\.bias": (4 * width,),
        r"bias|norm\.weight": (width,),
        "fc1": (4 * width, width),
        "fc2": (width, 4 * width),
        "conv1": (width, shape.mels, 3),
        "conv2": (width, width, 3),
        "embed_tokens": (shape.vocabulary, width),
        "encoder.embed": (shape.frames, width),
        "decoder.embed": (shape.positions, width),
        "": (width, width),
    }
    size = next(size for pattern, size in sizes.items() if re.search(pattern, name))
    draw = np.random.default_rng(list(name.encode()))
    return None if size is None else 0.02 * draw.standard_normal(size, np.float32) + name.endswith("norm.weight")


def engine_speed(model: str, device: str | None, windows: int, tokens: int) -> None:
    """With word times and confidences. Random weights never end a text, so the decoder's positions are cut to suit."""
    from unittest.mock import patch

    import numpy as np

    from asr.device import choose_device
    from asr.whisper.checkpoint import Checkpoint, Shape
    from asr.whisper.decode import Request
    from asr.whisper.engine import Engine
    from asr.whisper.weights import choose_backend, load_weights
    from pipeline.library import cores

    where, layers = choose_device(device), SHAPES[model][-1]
    heads = tuple((layers - 1 - n // 3, n % 3) for n in range(5, -1, -1))
    shape = Shape(*SHAPES[model], 51865, 99, heads, positions=tokens + (14 if where != "cpu" else 7))
    weights = load_weights(Checkpoint(shape, partial(_random_tensor, shape), None), choose_backend(where))
    request = Request(np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32), "en")
    with Engine(weights, cores()) as engine, patch("asr.whisper.decode.loops", lambda said: False):
        for name in ("warming up", "timed"):
            with timed(name):
                results = [future.result() for future in [engine.submit(request) for _ in range(windows)]]
    said = np.mean([len(result.tokens) for result in results])
    print(
        f"{model} on {where}: {windows} windows of {said:.0f} tokens, {30 * windows / SECONDS['timed']:.0f}x real time"
    )


def _memory(process: int) -> int:
    """Bytes resident in a process and its children, on Linux."""
    with suppress(OSError):
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")).split()
        return 4096 * int(Path(f"/proc/{process}/statm").read_text().split()[1]) + sum(map(_memory, map(int, children)))
    return 0


def process(command: list[str]) -> None:
    peak = 0
    with timed("all"), subprocess.Popen(command) as child:
        while child.poll() is None:
            peak = max(peak, _memory(child.pid))
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.2)
    print(f"{SECONDS['all']:.2f} s, {peak / 1e9:.2f} GB, exit status {child.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds = parser.add_subparsers(required=True)
    own, random, any_command = (kinds.add_parser(name) for name in ("stages", "engine", "process"))
    own.add_argument("folder", type=Path)
    own.add_argument("--model", default="small")
    random.add_argument("--model", default="large-v3-turbo", choices=SHAPES)
    random.add_argument("--windows", type=int, default=64)
    random.add_argument("--tokens", type=int, default=100)
    any_command.add_argument("command", nargs=argparse.REMAINDER)
    for kind, run in ((own, stages), (random, engine_speed), (any_command, process)):
        kind.set_defaults(run=run)
    for kind in (own, random):
        kind.add_argument("--device")
    options = vars(parser.parse_args())
    options.pop("run")(**options)


if __name__ == "__main__":
    main()
