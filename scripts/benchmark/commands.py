"""Every command on one folder of captions: as a process, and as a call in a process that has made one before."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pipeline
from scripts.benchmark.clock import Clock
from scripts.benchmark.process import measure

LECSUM = str(Path(sys.executable).with_name("lecsum"))
QUERY = "neural network"


def _steps(folder: Path, scratch: Path) -> Iterator[tuple[str, list[object], Callable[[], object]]]:
    """A name, the arguments, and the call that does the same. Each builds on what the earlier ones wrote."""
    notes, plain, study = scratch / "notes", scratch / "transcripts", scratch / "study"
    terms, ranker = scratch / "terms.txt", scratch / "ranker.npz"
    summarize = partial(pipeline.summarize, folder, notes)
    arguments = ["summarize", folder, "--out", notes]
    yield "transcribe", ["transcribe", folder, "--out", plain], partial(pipeline.transcribe, folder, plain)
    yield "summarize", arguments, summarize
    yield "the same again", arguments, summarize
    yield "another --ratio", [*arguments, "--ratio", 0.2], partial(summarize, ratio=0.2)
    yield "--compress", [*arguments, "--compress", 0.75], partial(summarize, compress=0.75)
    yield "--focus", [*arguments, "--focus", QUERY], partial(summarize, focus=QUERY)
    yield "search", ["search", notes, QUERY], partial(pipeline.search, notes, QUERY)
    yield "evaluate", ["evaluate", notes, folder], partial(pipeline.evaluate, notes, folder)
    ranking = pipeline.read_notes(next(notes.glob("*.*.json"))).ranking
    terms.write_text("\n".join(term.term for term in ranking.key_terms[::2]) if ranking else "", "utf-8")
    train = partial(pipeline.train_ranker, folder, terms, ranker)
    yield "train --terms", ["train", folder, "--terms", terms, "--out", ranker], train
    yield "study", ["study", folder, "--out", study], partial(pipeline.study, folder, study)


def run(folder: Path) -> None:
    clock = Clock()
    with tempfile.TemporaryDirectory() as scratch:
        steps = _steps(folder, Path(scratch, "processes"))
        lines = {name: measure([LECSUM, *map(str, arguments)], subprocess.DEVNULL) for name, arguments, _ in steps}
        for _, _, call in _steps(Path(__file__).parents[2] / "examples" / "scripts", Path(scratch, "warm")):
            call()
        for name, _, call in _steps(folder, Path(scratch, "calls")):
            with clock(name):
                call()
            print(f"{name:18}{lines[name]};  the call {clock.seconds[name]:6.2f} s", flush=True)
