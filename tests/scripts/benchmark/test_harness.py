"""The benchmarks' inputs and processes."""

import ast
import re
import sys

import numpy as np
import pysubs2
import pytest
from support import ROOT, srt

from scripts.benchmark.archives import differing_files, write_clips
from scripts.benchmark.inputs import cut_captions, read_samples, recordings_in
from scripts.benchmark.process import measure_or_exit


def test_a_command_that_fails_gives_its_output_and_no_figure():
    with pytest.raises(SystemExit, match=re.compile("no model.*exit status 1", re.DOTALL)):
        measure_or_exit([sys.executable, "-c", "raise SystemExit('no model')"])


def test_a_command_that_is_killed_at_its_timeout_is_marked_unfinished():
    assert str(measure_or_exit([sys.executable, "-c", "import time; time.sleep(600)"], 0)).endswith("unfinished")


def test_clips_have_their_length_and_differ_though_the_speech_repeats(tmp_path):
    write_clips(np.random.default_rng(0).uniform(-1, 1, 32_000), tmp_path / "clips", files=3, seconds=2)
    clips = list(map(read_samples, recordings_in(tmp_path / "clips")))
    assert list(map(len, clips)) == [32_000] * 3
    assert len({clip.tobytes() for clip in clips}) == 3


def test_captions_are_cut_to_length_and_repeat_when_they_run_out(tmp_path):
    (tmp_path / "talk.srt").write_text(srt(["a", "b", "c", "d"], seconds=20))
    cut_captions(tmp_path, tmp_path / "out", minutes=1, files=2)
    files = [pysubs2.load(str(path)) for path in sorted((tmp_path / "out").iterdir())]
    assert ["".join(cue.text for cue in cues) for cues in files] == ["abc", "dab"]
    assert [cues[-1].end for cues in files] == [60_000, 60_000]


def test_files_differ_if_they_are_changed_missing_or_extra():
    assert differing_files({"a": b"1", "b": b"2", "c": b""}, {"a": b"1", "b": b"3", "d": b""}) == {"b", "c", "d"}


def test_the_peers_import_nothing_of_lecsum():
    imported = set()
    for path in (ROOT / "scripts" / "benchmark" / "peers").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    assert "faster_whisper" in imported
    assert imported.isdisjoint({"asr", "prosody", "summarize", "pipeline", "scripts"})
