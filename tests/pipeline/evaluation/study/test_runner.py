import csv
import json
import shutil

import numpy as np
import pytest
from pytest import approx
from support import (
    EXAMPLES,
    RECORDINGS,
    SCRIPTS,
)

import pipeline
from pipeline.evaluation.study import runner
from pipeline.evaluation.study.statistics import bootstrap, paired_test


def test_intervals_and_paired_tests():
    values = np.random.default_rng(0).normal(1, 1, 400)
    mean, low, high = bootstrap(values, np.ones(400), 0)
    assert (low, high) == approx((mean - 0.098, mean + 0.098), abs=0.015)  # 1.96 standard errors of 1 / sqrt(400)
    assert paired_test(np.ones(3), 0) == approx(0.25, abs=0.03)  # 2 of the 8 sign patterns are as extreme
    assert paired_test(values, 0) < 0.001


def test_a_study_of_audio_writes_its_report_and_resumes(workspace, monkeypatch):
    design = pipeline.Design(
        models=["tiny"], snrs=[0], errors=[0.25], transcripts={"other": EXAMPLES / "scripts"}, ratios=[0.2]
    )
    out = workspace / "notes"
    report = pipeline.study(workspace / "course", out, references=EXAMPLES / "scripts", design=design)
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        rows = {row["condition"]: row for row in csv.DictReader(file) if row["method"] == "default"}
    errors = {condition: float(row["error_rate"]) for condition, row in rows.items()}
    assert errors["clean"] == errors["other"] == 0 < errors["tiny"] < errors["tiny, noise 0 dB"]
    assert float(rows["other"]["hit"]) == 1 > float(rows["simulated 25%"]["rouge2"])
    assert "summary of the clean transcript" in report.read_text()
    assert "torch" in json.loads((out / "study.json").read_bytes())["versions"]
    first_plots = (out / "quality.svg").read_bytes(), (out / "systems.svg").read_bytes()
    monkeypatch.setattr(runner, "condition_rows", lambda *_: pytest.fail("measured again"))
    pipeline.study(workspace / "course", out, references=EXAMPLES / "scripts", design=design)
    assert first_plots == ((out / "quality.svg").read_bytes(), (out / "systems.svg").read_bytes())


def test_a_missing_or_mismatched_reference_is_reported_before_any_recognition(tmp_path, forbid_recognition):
    shutil.copy(SCRIPTS[0], tmp_path)
    with pytest.raises(pipeline.UsageError, match=r"2-search-trees\.opus has no reference"):
        pipeline.study(RECORDINGS, tmp_path / "out", references=tmp_path)
    shutil.copy(SCRIPTS[0], tmp_path / SCRIPTS[1].name)
    with pytest.raises(pipeline.UsageError, match=r"2-search-trees\.txt and its reference"):
        pipeline.study(SCRIPTS, tmp_path / "out", references=tmp_path)


def test_two_conditions_cannot_share_a_name(tmp_path, forbid_recognition):
    design = pipeline.Design(models=["tiny"], transcripts={"tiny": SCRIPTS[0].parent})
    with pytest.raises(pipeline.UsageError, match="two conditions are named tiny"):
        pipeline.study(RECORDINGS, tmp_path, references=SCRIPTS[0].parent, design=design)
