"""Finding the benchmarks' inputs, and making inputs of a chosen size from public data."""

import json
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pysubs2

from asr.audio.decode import AudioTrack
from asr.transcript import Json
from scripts.data.labelled import read_set

AUDIO_SUFFIXES = (".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav")


def recordings_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if path.suffix in AUDIO_SUFFIXES)
    return paths or sys.exit(f"{folder}: no recordings there")


def read_samples(path: Path) -> np.ndarray:
    """A whole recording, in mono at 16 kHz."""
    with AudioTrack(path) as recording:
        return np.concatenate([block.samples for block in recording.blocks()])


def read_labelled(source: Path) -> list[Json]:
    """The documents of a labelled set, given the path of its NAME.jsonl.gz."""
    return read_set(source.parent, source.name.removesuffix(".jsonl.gz"))


def unpack(source: Path, out: Path) -> None:
    """Write each document of a labelled set as ID.json, which is both an input and a reference for lecsum."""
    out.mkdir(parents=True, exist_ok=True)
    for document in read_labelled(source):
        (out / f"{document['id']}.json").write_text(json.dumps(document))


def cut_captions(folder: Path, out: Path, minutes: float, files: int) -> None:
    """Join a folder's SRT files end to end, repeating them if they run out, and cut that into files of one length."""
    timed_texts = []  # each cue's text, with the milliseconds until the next cue
    for path in sorted(folder.glob("*.srt")):
        cues = pysubs2.load(str(path))
        ends = [cue.start for cue in cues[1:]] + [cues[-1].end]
        timed_texts += [(cue.text, end - cue.start) for cue, end in zip(cues, ends) if end > cue.start]
    supply = cycle(timed_texts or sys.exit(f"{folder}: no SRT files there"))
    out.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        captions = pysubs2.SSAFile()
        start = 0
        while start < pysubs2.make_time(m=minutes):
            text, duration = next(supply)
            captions.append(pysubs2.SSAEvent(start=start, end=start + duration, text=text))
            start += duration
        captions.save(str(out / f"{number:03}.srt"))
