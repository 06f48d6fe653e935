import shutil

from support import SCRIPTS, edit

import pipeline
from pipeline.storage.results import SENTENCE_VECTORS
from summarize.encoder.encode import LectureEncoder


def test_only_new_or_changed_lectures_are_encoded_and_old_vectors_go(tmp_path, monkeypatch):
    encoded = []
    encode = LectureEncoder.encode
    monkeypatch.setattr(LectureEncoder, "encode", lambda self, lecture: encoded.append(1) or encode(self, lecture))
    (course := tmp_path / "course").mkdir()

    def run(**options):
        """How many lectures were encoded, and how many have stored vectors."""
        encoded.clear()
        assert not pipeline.summarize(course, tmp_path / "notes", **options).failed
        files = (path for path in (tmp_path / "notes").rglob("*") if path.is_file())
        return len(encoded), sum(SENTENCE_VECTORS.name in path.parts for path in files)

    shutil.copy(SCRIPTS[0], course)
    assert run() == (1, 1)
    shutil.copy(SCRIPTS[1], course)
    assert run() == (1, 2)
    assert run(focus="rotations") == (0, 2)
    edit(course / SCRIPTS[0].name, "bucket", "slot")
    assert run() == (1, 2)
    (course / SCRIPTS[0].name).unlink()
    assert run(prune=True) == (0, 1)


def test_vectors_that_were_stored_without_signals_are_made_again(tmp_path):
    pipeline.summarize(SCRIPTS[0], tmp_path)
    [path] = tmp_path.rglob(f"{SENTENCE_VECTORS.name}/*.npz")
    arrays = SENTENCE_VECTORS.load(path.read_bytes())
    path.write_bytes(SENTENCE_VECTORS.dump({"vectors": arrays["vectors"]}))
    assert not pipeline.summarize(SCRIPTS[0], tmp_path, chapters=2).failed
    assert SENTENCE_VECTORS.load(path.read_bytes()).keys() == arrays.keys()
