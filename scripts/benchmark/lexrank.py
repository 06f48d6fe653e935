"""The time that lecsum takes to summarize a folder of transcripts, beside sumy's LexRank."""

import tempfile
from pathlib import Path

from scripts.benchmark.peers import peer_command
from scripts.benchmark.process import LECSUM, measure_or_exit


def run(folder: Path, peer_python: str | None, timeout: float) -> None:
    with tempfile.TemporaryDirectory() as out:
        print("lecsum", measure_or_exit([LECSUM, "summarize", folder, "--out", out]), flush=True)
    if peer_python:
        print("sumy  ", measure_or_exit(peer_command(peer_python, "lexrank", folder), timeout))
