import shutil
import signal

import pytest
from support import EXAMPLES, TINY

import pipeline


@pytest.fixture(scope="session")
def example_notes(tmp_path_factory):
    """A folder with the example `course` and its `notes`, by Whisper tiny. Tests that write use `workspace`."""
    root = tmp_path_factory.mktemp("example")
    shutil.copytree(EXAMPLES / "course", root / "course")
    assert not pipeline.summarize(root / "course", root / "notes", ratio=0.25, recognition=TINY).failed
    return root


@pytest.fixture
def workspace(example_notes, tmp_path):
    return shutil.copytree(example_notes, tmp_path / "copy")


@pytest.fixture
def forbid_recognition(monkeypatch):
    """Fail the test if anything is recognized."""
    monkeypatch.setattr(
        "pipeline.transcripts.local.LocalTranscriber._recognize", lambda *_: pytest.fail("recognition ran again")
    )


@pytest.fixture
def ctrl_c():
    """A shell ignores SIGINT in a background job, and children inherit that. With a handler set, they get their own."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def speaker_model(tmp_path_factory):
    import speaker_pipeline

    return speaker_pipeline.build(tmp_path_factory.mktemp("speakers"))
