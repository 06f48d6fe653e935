"""Long recordings, many recordings, and runs that are killed. The inputs are one folder's speech, repeated as needed.

They are written as WAV to the temporary folder, which needs 1.2 GB for ten hours.
"""

import random
import shutil
import tempfile
import wave
from pathlib import Path

import numpy as np

from asr.transcript import SAMPLE_RATE
from scripts.benchmark.inputs import read_samples, recordings_in
from scripts.benchmark.process import LECSUM, measure_or_exit

CASES = ((1, 3600), (1, 36_000), (1, 2000), (100, 20), (1000, 2))  # a number of files, and the seconds of each
KILLS = 20


def write_clips(speech: np.ndarray, folder: Path, files: int, seconds: int) -> None:
    """Write consecutive clips of the speech, starting again where it runs out."""
    pcm = (speech.clip(-1, 1) * 32767).astype("<i2")
    folder.mkdir()
    for number in range(files):
        with wave.open(str(folder / f"{number:04}.wav"), "wb") as file:
            file.setparams((1, pcm.itemsize, SAMPLE_RATE, 0, "NONE", ""))
            for second in range(number * seconds, (number + 1) * seconds):
                # Clips are one sample apart, so that none is an exact copy whose transcript lecsum would reuse.
                file.writeframes(pcm.take(number + second * SAMPLE_RATE + np.arange(SAMPLE_RATE), mode="wrap").data)


def visible_files(notes: Path) -> dict[str, bytes]:
    """The contents of a notes folder by file name, without lecsum's hidden working files."""
    return {path.name: path.read_bytes() for path in notes.glob("[!.]*")}


def differing_files(expected: dict[str, bytes], actual: dict[str, bytes]) -> set[str]:
    return {name for name in expected.keys() | actual.keys() if expected.get(name) != actual.get(name)}


def _kill_and_resume(command: list[object], notes: Path, kills: int) -> None:
    """Kill the command at random moments, resuming each time, and compare its notes with an uninterrupted run's."""
    seconds = measure_or_exit(command).seconds
    expected = visible_files(notes)
    differing: set[str] = set()
    moments = random.Random(0)
    kills_left = kills
    while kills_left:
        shutil.rmtree(notes)
        while measure_or_exit(command, moments.uniform(0, seconds) if kills_left else None).exit_status is None:
            kills_left -= 1
        differing |= differing_files(expected, visible_files(notes))
    print(f"after {kills} kills, {len(differing)} of {len(expected)} files differ:", *sorted(differing))


def run(folder: Path, model: str, scale: float) -> None:
    def scaled(amount: int) -> int:
        return max(1, round(scale * amount))

    speech = np.concatenate(list(map(read_samples, recordings_in(folder))))
    with tempfile.TemporaryDirectory() as scratch:
        clips, notes = Path(scratch, "clips"), Path(scratch, "notes")
        summarize: list[object] = [LECSUM, "summarize", "--model", model, "--out", notes]
        _kill_and_resume([*summarize, folder], notes, scaled(KILLS))  # first, since it also fills the model's caches
        for files, seconds in CASES:
            files, seconds = (files, scaled(seconds)) if files == 1 else (scaled(files), seconds)
            shutil.rmtree(notes)
            write_clips(speech, clips, files, seconds)
            first, rerun = (measure_or_exit([*summarize, clips]) for _ in range(2))
            print(f"{files:4} x {seconds:5} s: {first};  a rerun {rerun}", flush=True)
            shutil.rmtree(clips)
