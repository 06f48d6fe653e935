"""Every command on one folder of captions: as a new process, and as an API call in a process that is warmed up."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pipeline
from scripts.benchmark.clock import Clock
from scripts.benchmark.process import EXAMPLES, LECSUM, measure

QUERY = "neural network"


class TimedStep(NamedTuple):
    name: str
    arguments: list[object]  # for the command line
    call: Callable[[], object]  # does the same through the API


def _steps(folder: Path, scratch: Path) -> Iterator[TimedStep]:
    """The steps in order. Run each before taking the next, which may read what it wrote."""
    notes, transcripts, study = scratch / "notes", scratch / "transcripts", scratch / "study"
    terms, ranker = scratch / "terms.txt", scratch / "ranker.npz"
    transcribe = partial(pipeline.transcribe, folder, transcripts)
    yield TimedStep("transcribe", ["transcribe", folder, "--out", transcripts], transcribe)
    summarize = partial(pipeline.summarize, folder, notes)
    arguments = ["summarize", folder, "--out", notes]
    yield TimedStep("summarize", arguments, summarize)
    yield TimedStep("the same again", arguments, summarize)
    yield TimedStep("another --ratio", [*arguments, "--ratio", 0.2], partial(summarize, ratio=0.2))
    yield TimedStep("--compress", [*arguments, "--compress", 0.75], partial(summarize, compress=0.75))
    yield TimedStep("--focus", [*arguments, "--focus", QUERY], partial(summarize, focus=QUERY))
    yield TimedStep("search", ["search", notes, QUERY], partial(pipeline.search, notes, QUERY))
    yield TimedStep("evaluate", ["evaluate", notes, folder], partial(pipeline.evaluate, notes, folder))
    ranking = pipeline.read_notes(next(notes.glob("*.*.json"))).ranking
    terms.write_text("\n".join(term.term for term in ranking.key_terms[::2]) if ranking else "", "utf-8")
    train = partial(pipeline.train_ranker, folder, terms, ranker)
    yield TimedStep("train --terms", ["train", folder, "--terms", terms, "--out", ranker], train)
    yield TimedStep("study", ["study", folder, "--out", study], partial(pipeline.study, folder, study))


def run(folder: Path) -> None:
    clock = Clock()
    with tempfile.TemporaryDirectory() as scratch:
        steps = _steps(folder, Path(scratch, "processes"))
        processes = {step.name: measure([LECSUM, *step.arguments], subprocess.DEVNULL) for step in steps}
        for step in _steps(EXAMPLES / "scripts", Path(scratch, "warm")):
            step.call()
        for step in _steps(folder, Path(scratch, "calls")):
            with clock(step.name):
                step.call()
            print(f"{step.name:18}{processes[step.name]};  the call {clock.seconds[step.name]:6.2f} s", flush=True)
