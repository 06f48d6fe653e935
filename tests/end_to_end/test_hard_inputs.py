"""Recordings as they really are. All are heard in one run."""

from dataclasses import replace

import numpy as np
import pytest
from support import SAMPLE_RATE, TINY, error_rate, full_text, result, speech, srt, write_media

import pipeline
from pipeline.inputs.discover import find_courses, natural_order

TEXT = "Today we study the hash table, a data structure that finds any item in about one step."


def tune(seconds):
    time = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    notes = 220 * 2 ** (np.random.default_rng(0).integers(0, 24, 4 * seconds) / 12)
    return np.concatenate(
        [0.1 * np.exp(-6 * time) * sum(np.sin(2 * np.pi * f * n * time) / n for n in (1, 2, 3)) for f in notes]
    )


@pytest.fixture(scope="module")
def transcribed(example_notes, tmp_path_factory):
    sentence = next(
        s for s in result(example_notes / "notes", "1-hash-tables.opus")["sentences"] if s["text"].startswith("Today")
    )
    root, x = tmp_path_factory.mktemp("hard"), speech(sentence["start"] - 0.3, sentence["end"] + 0.3)
    draw, time = np.random.default_rng(0), np.arange(30 * SAMPLE_RATE)
    write_media(root / "cancelling.wav", [x, -x])
    write_media(root / "right.flac", [0 * x, x])
    write_media(root / "surround.flac", [0 * x, 0 * x, x, 0 * x, 0 * x, 0 * x], layout="5.1")
    write_media(root / "quiet.wav", x / 100)
    write_media(root / "telephone.wav", x, codec="pcm_mulaw", rate=8000)
    write_media(root / "tracks.mkv", tune(7)[: len(x)], x, codec="flac")
    write_media(root / "late.mkv", x, codec="flac", delay=5, video="mpeg4")
    write_media(root / "gap.mkv", np.concatenate([np.zeros(SAMPLE_RATE), x]), codec="flac", gap=(0.5, 8))
    write_media(root / "after-music.flac", np.concatenate([tune(20), x]))
    write_media(root / "music.flac", tune(30))
    write_media(root / "room.flac", 0.003 * draw.standard_normal(120 * SAMPLE_RATE))
    write_media(root / "applause.flac", 0.2 * draw.standard_normal(len(time)) * np.exp(-(time % 2500) / 500))
    report = pipeline.transcribe(
        root, root / "out", recognition=replace(TINY, glossary=("Dijkstra", "Kruskal", "Tarjan"))
    )
    assert not report.failed
    return root / "out"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        *(
            (name, 0)
            for name in ("cancelling.wav", "right.flac", "surround.flac", "quiet.wav", "telephone.wav", "tracks.mkv")
        ),
        *(("late.mkv", 5), ("gap.mkv", 9), ("after-music.flac", 20)),
    ],
)
def test_the_speech_is_heard_on_the_players_clock(transcribed, name, start):
    notes = result(transcribed, name)
    assert error_rate(TEXT, full_text(notes)) < 0.2
    assert notes["sentences"][0]["start"] == pytest.approx(start + 0.3, abs=0.4)


@pytest.mark.parametrize("name", ["music.flac", "room.flac", "applause.flac"])
def test_no_speech_gives_no_words_and_says_so(transcribed, name):
    assert (result(transcribed, name)["sentences"], result(transcribed, name)["warnings"]) == (
        [],
        ["no speech was found"],
    )


def test_a_glossary_steers_spelling_in_every_window(tmp_path):
    path = write_media(tmp_path / "a.wav", speech())
    pipeline.transcribe(
        path, tmp_path, recognition=replace(TINY, glossary=("hash-table", "hash-function", "load-factor"))
    )
    starts = [
        w["start"]
        for s in result(tmp_path, "a.wav")["sentences"]
        for w in s["words"][1:]
        if w["text"].startswith(("hash-", "load-"))
    ]
    assert max(starts) - min(starts) > 90
    with pytest.raises(pipeline.UsageError, match="room for"):
        replace(TINY, glossary=tuple(f"term{n}" for n in range(200)))


def test_a_folder_gives_its_lectures_and_nothing_else(tmp_path):
    names = "2.mp3 2.en.srt 10.mp4 10.txt a.srt a.txt .hidden.mp3 ._2.mp3 slides.pdf"
    names += " README.txt package.json app.ts .git/x.mp3"
    for name in (*names.split(), "week/2.mp3", "old/.lecsum/catalog/a", "old/2.mp3.srt", "2.mp3.summary.mp3"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{}")
    (tmp_path / "loop").symlink_to(tmp_path)
    [course], _ = find_courses([tmp_path], False, lambda path: False)
    found = [(x.source, x.captions and x.captions.name) for x in course.lectures]
    assert found == [
        ("2.mp3", "2.en.srt"),
        ("10.mp4", "10.txt"),
        ("a.srt", None),
        ("a.txt", None),
        ("week/2.mp3", None),
    ]


def test_natural_order():
    names = ["talk.mp3", "Talk 2.mp3", "talk 10.mp3", "第五講.srt", "第十講.srt", "第十一講.srt", "第二十講.srt"]
    assert sorted(names, key=natural_order) == names


def test_captions_can_stand_in_for_recognition(tmp_path, forbid_recognition):
    write_media(tmp_path / "talk.mp3", speech(0, 4))
    (tmp_path / "talk.srt").write_text(srt(["Trees have roots."]))
    pipeline.summarize(tmp_path, tmp_path, recognition=pipeline.Recognition(captions=True))
    assert full_text(result(tmp_path, "talk.mp3")) == "Trees have roots."
    assert 'src="talk.mp3"' in (tmp_path / "talk.mp3.html").read_text()


def test_equal_names_never_collide(tmp_path):
    names = ["x/a/t.txt", "x/a/t.srt", "x/b/t.txt", "y/a/t.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(srt([f"This is {name}"]))
    calls = {"files": ([tmp_path / n for n in names], False), "courses": ([tmp_path / "x", tmp_path / "y"], True)}
    for out, (inputs, courses) in calls.items():
        report = pipeline.summarize(inputs, tmp_path / out, courses=courses, formats=["json"])
        assert sorted(
            pipeline.read_notes(o.result).transcript.sentences[0].text[8:] for o in report.outcomes
        ) == sorted(names)
    assert sorted(path.parent.name for path in (tmp_path / "courses").rglob("course.json")) == ["a", "a-2", "b"]
