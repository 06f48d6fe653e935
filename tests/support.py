"""Media and text that the tests share."""

import csv
import json
import subprocess
import sys
from fractions import Fraction
from functools import cache
from itertools import takewhile
from pathlib import Path

import av
import numpy as np

from asr.audio.decode import AudioTrack
from asr.documents.reader import read_document
from asr.transcript import SAMPLE_RATE, Sentence, Transcript
from pipeline import Progress, Recognition
from pipeline.evaluation.metrics import edits
from pipeline.library.catalog import Catalog
from pipeline.storage.names import alternatives, stem_of, suffix_of
from summarize.retrieval.matching import plain_units

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
RECORDINGS = sorted((EXAMPLES / "course").glob("*.opus"))
SCRIPTS = sorted((EXAMPLES / "scripts").glob("*.txt"))
TINY = Recognition(model="tiny")
LECSUM = [sys.executable, "-c", "from pipeline.cli import main; main()"]
MANDARIN = (
    "今天我們來講梯度下降 梯度下降是訓練神經網路的方法 我們先定義一個 loss function 它告訴我們模型錯得多嚴重 "
    "梯度下降每一步都沿著梯度的反方向更新參數 每一步的大小叫做 learning rate 如果 learning rate 太大 模型就不會收斂 "
    "如果 learning rate 太小 訓練就非常慢 那其實神經網路的參數有三百萬個 所以我們用反向傳播來計算梯度 "
    "反向傳播從輸出層開始 一層一層把梯度傳回去 有了反向傳播 梯度下降才能訓練很深的神經網路"
)


@cache
def speech(start=0.0, end=None, lecture=0):
    with AudioTrack(RECORDINGS[lecture]) as recording:
        samples = np.concatenate([block.samples for block in recording.blocks()])
    return samples[int(start * SAMPLE_RATE) : end and int(end * SAMPLE_RATE)]


def voice(pitch, seconds=0.4, level=0.1):
    """A steady tone of eight harmonics, with `pitch` in Hz."""
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return (level * sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 9))).astype(np.float32)


def write_media(path, *tracks, codec=None, layout=None, rate=SAMPLE_RATE, delay=0.0, gap=None, video=None):
    """Each track is [samples] or [channels, samples]. `gap` is (at, seconds), in timestamps only; `video` a codec."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        tracks = [np.atleast_2d(track).astype(np.float32) for track in tracks]
        layouts = [layout or {1: "mono", 2: "stereo"}[len(track)] for track in tracks]
        streams = [file.add_stream(codec or file.default_audio_codec, rate, layout=name) for name in layouts]
        if video:
            pictures = file.add_stream(video, 2, width=160, height=96)
            for n in range(2 * int(tracks[0].shape[1] / SAMPLE_RATE + delay if tracks else 2)):
                file.mux(pictures.encode(av.VideoFrame.from_ndarray(np.full((96, 160, 3), n % 256, np.uint8), "rgb24")))
            file.mux(pictures.encode(None))
        for stream, track, name in zip(streams, tracks, layouts):
            for at in range(0, track.shape[1], 1024):
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track[:, at : at + 1024]), "fltp", name)
                late = delay + (gap[1] if gap and at >= gap[0] * SAMPLE_RATE else 0)
                frame.sample_rate, frame.time_base, frame.pts = (
                    SAMPLE_RATE,
                    Fraction(1, SAMPLE_RATE),
                    at + int(late * SAMPLE_RATE),
                )
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return path


def result(out, source):
    return json.loads((out / f"{source}.json").read_bytes())


def newest(out, name):
    """An output, or the file that stands beside it because the user has edited it."""
    catalog = Catalog(out)
    listed = (
        catalog.output(x, suffix_of(name)) for x in catalog.lectures.values() if catalog.output_name(x) == stem_of(name)
    )
    return next(listed, None) or list(takewhile(Path.exists, (out / other for other in alternatives(name))))[-1]


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def report_rows(out):
    with (out / "report.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


class Messages(Progress):
    def __init__(self):
        self.text = ""

    def say(self, message):
        self.text += message + "\n"


def full_text(notes):
    return " ".join(sentence["text"] for sentence in notes["sentences"])


def error_rate(reference, hypothesis):
    return len(edits(plain_units(reference), plain_units(hypothesis))) / len(plain_units(reference))


def lecsum(*args, **options):
    return subprocess.run([*LECSUM, *map(str, args)], capture_output=True, text=True, **options)


def transcript(*texts, **fields):
    return Transcript(tuple(text if isinstance(text, Sentence) else Sentence(text) for text in texts), **fields)


@cache
def lectures():
    return tuple(map(read_document, SCRIPTS))


def srt(lines, seconds=4):
    stamps = [
        f"{t // 3600:02}:{t // 60 % 60:02}:{t % 60:02},000" for t in range(0, seconds * (len(lines) + 1), seconds)
    ]
    return "".join(f"{i + 1}\n{stamps[i]} --> {stamps[i + 1]}\n{line}\n\n" for i, line in enumerate(lines))
