"""A notes folder over many runs."""

import gzip
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import (
    RECORDINGS,
    SCRIPTS,
    TINY,
    Messages,
    edit,
    full_text,
    lecsum,
    report_rows,
    result,
    speech,
    srt,
    write_media,
)

import pipeline
from pipeline.exports.report import report_csv
from pipeline.inputs.discover import find_courses

SUBJECTS = {
    "heap": ["A heap keeps its smallest key on top.", "We sift a new key up the heap."],
    "trie": ["A trie stores words letter by letter.", "Each path in the trie spells a prefix."],
    "zebra": ["A zebra has stripes that confuse flies.", "No two zebras share a pattern."],
}


@pytest.fixture
def put(tmp_path):
    def put(name, subject):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(srt(SUBJECTS[subject]))
        return path

    return put


@pytest.fixture
def out(tmp_path):
    return tmp_path / "notes"


def listed(folder):
    return [lecture["source"] for lecture in result(folder, "course")["lectures"]]


def found(out, query):
    return sorted({hit.lecture for hit in pipeline.search(out, query) if query in hit.text})


def names(out):
    return sorted(
        path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file() and ".lecsum" not in path.parts
    )


def test_files_of_one_name_from_later_runs_stay_apart(put, out):
    paths = [put(f"week{n}/lecture.srt", subject) for n, subject in enumerate(SUBJECTS, 1)]
    for path in (*paths, *paths):
        report = pipeline.summarize(path, out)
    assert listed(out) == ["lecture.srt", "week2/lecture.srt", "week3/lecture.srt"]
    assert [found(out, subject) for subject in SUBJECTS] == [[name] for name in listed(out)]
    assert report.outcomes[0].result == out / "week3" / "lecture.srt.json"
    assert all(f'href="{name}.html"' in report.front.read_text() for name in listed(out))


def test_a_second_folder_is_a_second_course_and_the_top_page_leads_to_both(put, out, tmp_path):
    put("cs/a.srt", "heap"), put("biology/a.srt", "zebra")
    pipeline.summarize(tmp_path / "cs", out, ratio=1)
    first = (out / "a.srt.json").read_bytes()
    assert pipeline.summarize(tmp_path / "biology", out).front == out / "biology" / "index.html"
    assert (out / "a.srt.json").read_bytes() == first
    assert 'href="biology/index.html"' in (out / "index.html").read_text()
    assert (found(out, "heap"), found(out, "zebra")) == (["a.srt"], ["biology/a.srt"])
    pipeline.summarize([tmp_path / "cs", tmp_path / "biology"], out)
    assert [name for name in names(out) if "/" not in name] == ["index.html", "report.csv"]
    assert all(f'href="{name}/index.html"' in (out / "index.html").read_text() for name in ("cs", "biology"))
    pipeline.summarize(put("cs/b.srt", "trie"), out)
    assert listed(out / "cs") == ["a.srt", "b.srt"]


def test_a_lecture_that_moves_to_another_course_leaves_the_first(put, out, tmp_path):
    put("all/x/a.srt", "heap"), put("all/y/c.srt", "zebra")
    path = put("all/x/b.srt", "trie")
    pipeline.summarize(tmp_path / "all", out, courses=True)
    path.rename(tmp_path / "all" / "y" / "b.srt")
    assert not pipeline.summarize(tmp_path / "all" / "y", out).gone
    assert (listed(out / "x"), listed(out / "y"), found(out, "trie")) == (["a.srt"], ["b.srt", "c.srt"], ["y/b.srt"])


def test_renamed_swapped_and_moved_lectures_give_what_a_first_run_would(put, out, tmp_path):
    a, b, c = (put(f"course/{name}.srt", subject) for name, subject in zip("abc", SUBJECTS))
    pipeline.summarize(a.parent, out)
    a.rename(spare := a.with_name("spare"))
    b.rename(a), spare.rename(b), c.rename(c.with_name("C 2.srt"))
    course = a.parent.rename(tmp_path / "renamed")
    assert not pipeline.summarize(course, out).gone
    pipeline.summarize(course, fresh := tmp_path / "fresh")
    assert names(out) == names(fresh)
    assert all((out / name).read_bytes() == (fresh / name).read_bytes() for name in names(out))


def test_copies_are_lectures_of_their_own_until_one_is_deleted(put, out):
    first, second = put("course/a.srt", "heap"), put("course/b.srt", "heap")
    pipeline.summarize(first.parent, out)
    assert listed(out) == ["a.srt", "b.srt"]
    first.unlink()
    assert not pipeline.summarize(second.parent, out).gone
    assert listed(out) == ["b.srt"]


def test_a_recording_that_joins_its_captions_takes_their_place_and_edits(put, out, forbid_recognition):
    path = put("course/talk.srt", "heap")
    pipeline.summarize(path.parent, out)
    edit(out / "talk.srt.vtt", "sift", "bubble")
    write_media(path.with_suffix(".mp3"), speech(0, 8))
    pipeline.summarize(path.parent, out, recognition=pipeline.Recognition(captions=True))
    assert listed(out) == ["talk.mp3"]
    assert "bubble" in full_text(result(out, "talk.mp3"))


def test_a_lecture_stays_when_its_input_is_spoiled(put, out):
    path = put("course/a.srt", "heap")
    pipeline.summarize(path.parent, out)
    path.write_text("")
    put("course/b.srt", "trie")
    assert [outcome.input for outcome in pipeline.summarize(path.parent, out).failed] == [path]
    assert (listed(out), found(out, "heap")) == (["a.srt", "b.srt"], ["a.srt"])


def test_transcribe_keeps_summaries_and_brings_them_up_to_date(put, out):
    course = put("course/a.srt", "heap").parent
    pipeline.summarize(course, out, ratio=1)
    before = {name: (out / name).read_bytes() for name in names(out) if name != "report.csv"}
    put("course/b.srt", "trie")
    pipeline.transcribe(course, out, formats=["json", "md"])
    assert {name: (out / name).read_bytes() for name in before} == before
    assert "summary" not in result(out, "b.srt")
    assert found(out, "trie") == ["b.srt"]
    edit(out / "a.srt.srt", "sift", "bubble")
    pipeline.transcribe(course, out)
    assert [line["text"] for line in result(out, "a.srt")["summary"]][1] == "We bubble a new key up the heap."
    assert "bubble" in (out / "a.srt.md").read_text()


def test_a_lecture_whose_input_is_gone_stays_until_it_is_pruned_without_trace(workspace, forbid_recognition, put):
    course, out, gone = workspace / "course", workspace / "notes", RECORDINGS[1].name
    put("copy/course/zebra-talk.srt", "zebra")
    pipeline.summarize(course, out, recognition=TINY, reel=True)
    edit(mine := out / f"{gone}.json", "rotation", "pirouette")
    (course / gone).unlink(), (course / "zebra-talk.srt").unlink()
    report = pipeline.summarize(course, out, ratio=0.5, recognition=TINY, progress=(messages := Messages()))
    assert [outcome.input.name for outcome in report.gone] == [gone, "zebra-talk.srt"]
    assert messages.text.count("--prune") == 2
    assert [row["status"] for row in report_rows(out)] == ["reused", "gone", "gone"]
    assert (len(listed(out)), found(out, "pirouette"), found(out, "zebra")) == (3, [gone], ["zebra-talk.srt"])
    assert (out / f"{gone}.summary.mp3").exists()
    typed = mine.read_bytes()
    assert lecsum("summarize", course, "--out", out, "--model", "tiny", "--prune").returncode == 0
    assert (listed(out), found(out, "pirouette"), mine.read_bytes()) == ([RECORDINGS[0].name], [], typed)
    for path in set(filter(os.path.isfile, out.rglob("*"))) - {mine}:
        content = bytes(path.relative_to(out)) + (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        assert [word for word in (b"search-trees", b"zebra", b"pirouette", b"rotation") if word in content] == [], path


def test_pruning_the_last_lecture_leaves_nothing(put, out):
    path = put("course/a.srt", "heap")
    pipeline.summarize(path.parent, out)
    shutil.rmtree(path.parent)
    with pytest.raises(pipeline.UsageError, match="no such file"):
        pipeline.summarize(path.parent, out)
    pipeline.summarize(path.parent, out, prune=True)
    assert names(out) == ["report.csv"]


def test_redo_recognizes_again_and_the_json_names_the_recognizer(tmp_path, out):
    path = write_media(tmp_path / "a.wav", speech(0, 4))
    pipeline.summarize(path, out, recognition=TINY)
    [stored] = out.glob(".lecsum/transcripts/*")
    stored.write_text(stored.read_text().replace("morning", "mourning"))
    for options, word in ((TINY, "mourning"), (replace(TINY, redo=True), "morning"), (TINY, "morning")):
        [outcome] = pipeline.summarize(path, out, recognition=options).outcomes
        assert (outcome.status == "done", word in full_text(result(out, "a.wav"))) == (options.redo, True)
    assert result(out, "a.wav")["recognizer"] == {"model": "tiny", "version": 2}


@pytest.mark.parametrize("how", ["garbage", "cut", "a page", "deleted"])
@pytest.mark.parametrize(
    "pattern", ["ledger.sqlite", "catalog/*.lecture", "catalog/*", "rankings/*", "baselines/*/*", "../.lecsum-search"]
)
def test_a_damaged_working_file_is_rebuilt_and_nothing_is_lost(put, out, pattern, how):
    gone, path = put("course/a.srt", "heap"), put("course/b.srt", "trie")
    pipeline.summarize(path.parent, out)
    edit(out / "b.srt.srt", "spells", "names")
    pipeline.summarize(path.parent, out)
    gone.unlink()
    edit(out / "b.srt.vtt", "stores", "holds")
    before = names(out)
    for file in list(out.glob(".lecsum/" + pattern)):
        content = file.read_bytes()
        half = len(content) // 2
        file.write_bytes(
            {"garbage": b"?" * 5000, "cut": content[:half]}.get(how, content[:half] + bytes(half) + content[2 * half :])
        )
        if how == "deleted":
            file.unlink()
    if "search" in pattern:
        assert found(out, "heap") == ["a.srt"]
    report = pipeline.summarize(path.parent, out, ratio=1)
    assert ([outcome.note for outcome in report.outcomes], len(report.gone)) == ([""], 1)
    assert (
        full_text(result(out, "b.srt")) == "A trie holds words letter by letter. Each path in the trie names a prefix."
    )
    assert (listed(out), found(out, "heap")) == (["a.srt", "b.srt"], ["a.srt"])
    assert set(names(out)) - set(before) == {"b.srt.lecsum.srt"}


def test_every_file_that_is_passed_over_is_reported(put, out, tmp_path):
    lectures = ["License agreements.txt", "Requirements Engineering 1.txt", "Robots and ethics.txt", "talk.mp3"]
    others = [".hidden.srt", "LICENSE.txt", "README.txt", "requirements.txt", "slides.pdf", "package.json", "talk.srt"]
    for name in (*lectures, *others, ".git/a.srt", "lost+found/a.srt"):
        put(f"course/{name}", "heap")
    pipeline.transcribe(tmp_path / "course", out, recognition=pipeline.Recognition(captions=True))
    rows = {row["input"].removeprefix("course/"): row for row in report_rows(out)}
    assert {name: row["status"] for name, row in rows.items()} == dict.fromkeys(lectures, "done") | dict.fromkeys(
        [*others, ".git", "lost+found"], "skipped"
    )
    assert all(row["note"] for row in rows.values() if row["status"] == "skipped")


@pytest.mark.parametrize("hidden_files", [True, False])
def test_notes_in_another_folder_under_the_input_are_no_input(put, out, hidden_files):
    course = put("course/a.srt", "heap").parent
    pipeline.summarize([course / "a.srt", SCRIPTS[0]], course / "old")
    edit(course / "old" / next(n for n in names(course / "old") if n.endswith("a.srt.json")), "sift", "bubble")
    pipeline.summarize(course / "a.srt", course / "old")
    if not hidden_files:
        shutil.rmtree(course / "old" / ".lecsum")
    assert [outcome.input for outcome in pipeline.summarize(course, out).outcomes] == [course / "a.srt"]


def test_no_output_holds_an_absolute_path(tmp_path, out, put):
    from asr.whisper.checkpoint.hub import model_folder

    model = shutil.copytree(model_folder("tiny", print), tmp_path / "my model", copy_function=os.symlink)
    write_media(tmp_path / "in" / "a.wav", speech(0, 9))
    put("in/a.srt", "heap"), put("in/bad.mp3", "heap"), put("in/slides.pdf", "heap")
    (tmp_path / "in" / "link.mp3").symlink_to(tmp_path / "nowhere")
    report = pipeline.summarize(
        [tmp_path / "in", put("b.srt", "trie")], out, recognition=pipeline.Recognition(str(model))
    )
    assert len(report.failed) == 2
    assert result(out, "in/a.wav")["recognizer"]["model"] == "my model"
    (tmp_path / "in" / "a.srt").write_text(srt([full_text(result(out, "in/a.wav"))]))
    pipeline.study(tmp_path / "in" / "a.wav", out / "study", design=pipeline.Design([str(model)], methods=["lead"]))
    assert [name for name in names(out) if bytes(tmp_path.parent)[1:] in (out / name).read_bytes()] == []


def test_a_lecture_that_two_courses_share_stays_in_both(put, out):
    for year, subject in (("2023", "trie"), ("2024", "zebra")):
        put(f"{year}/lectures/intro.srt", "heap")
        pipeline.summarize(put(f"{year}/lectures/more.srt", subject).parent, out)
    assert found(out, "heap") == ["intro.srt", "lectures/intro.srt"]


def test_a_copy_of_a_course_or_a_link_to_it_is_that_course_and_deleting_it_loses_nothing(put, out, tmp_path):
    course = put("course/a.srt", "heap").parent
    pipeline.summarize([course, course / "a.srt"], out)
    edit(out / "a.srt.srt", "sift", "bubble")
    (tmp_path / "link").symlink_to(course)
    for other in (tmp_path / "link", course, shutil.copytree(course, tmp_path / "usb" / "course")):
        pipeline.summarize(other, out)
        assert found(out, "bubble") == ["a.srt"]
    shutil.rmtree(tmp_path / "usb")
    pipeline.summarize(put("b.srt", "trie"), out, prune=True)
    assert found(out, "bubble") == ["a.srt"]


def test_notes_that_move_alone_keep_their_inputs(put, tmp_path):
    put("2023/in/a.srt", "heap"), put("2023/in/b.srt", "trie"), put("2024/in/a.srt", "zebra")
    pipeline.summarize(tmp_path / "2023" / "in", tmp_path / "2023" / "notes")
    out = (tmp_path / "2023" / "notes").rename(tmp_path / "2024" / "notes")
    pipeline.summarize(tmp_path / "2024" / "in", out, prune=True)
    assert [found(out, subject) for subject in SUBJECTS] == [["a.srt"], ["b.srt"], ["in/a.srt"]]


def test_a_revised_file_in_a_renamed_folder_keeps_its_edits(put, out, tmp_path):
    put("course/a.srt", "heap"), put("course/b.srt", "trie")
    pipeline.summarize(tmp_path / "course", out)
    edit(out / "b.srt.srt", "spells", "names")
    edit((tmp_path / "course").rename(tmp_path / "new") / "b.srt", "stores", "holds")
    assert not pipeline.summarize(tmp_path / "new", out).gone
    assert all(word in full_text(result(out, "b.srt")) for word in ("names", "holds"))


def test_files_that_share_no_folder_are_not_named_by_their_whole_paths(out):
    paths = [Path("/home/ann/course/a.srt"), Path("/media/ann/stick/b.srt")]
    [course], _ = find_courses(paths, False, lambda path: False)
    assert [lecture.source for lecture in course.lectures] == ["course/a.srt", "stick/b.srt"]
    assert b"ann" not in report_csv(pipeline.Report(out, [pipeline.Outcome(path, "done") for path in paths]), paths)


def test_notes_in_the_input_folder_itself_are_inputs_only_when_they_are_alone(put, out, tmp_path):
    paths = put("course/a.srt", "heap"), put("course/b.srt", "trie")
    pipeline.summarize(paths[0].parent, paths[0].parent)
    paths[1].unlink()
    assert [outcome.input for outcome in pipeline.transcribe(paths[0].parent, out).outcomes] == [paths[0]]
    assert [o.input.name for o in pipeline.transcribe(out, tmp_path / "more").outcomes] == ["a.srt.json"]


def test_a_lecture_with_only_captions_is_found(put, out):
    pipeline.summarize(put("a.srt", "heap"), out)
    pipeline.transcribe(put("b.srt", "trie"), out, formats=["srt"])
    assert found(out, "trie") == ["b.srt"]


def test_pruning_removes_an_interrupted_recognition_of_a_file_that_is_gone(put, out, tmp_path, monkeypatch):
    path = write_media(tmp_path / "a.wav", speech(0, 4))
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.transcripts.local.normalize_prosody", lambda _: 1 / 0)
        assert pipeline.transcribe(path, out, recognition=TINY).failed
    for journals in (1, 0):
        pipeline.transcribe(put("b.srt", "trie"), out, prune=not journals)
        assert len(list(out.glob(".lecsum/transcripts/*"))) == journals
        path.unlink(missing_ok=True)


def test_a_ledger_that_is_lost_with_its_backup_is_named_with_a_remedy_that_works(put, out):
    pipeline.summarize(path := put("a.srt", "heap"), out)
    edit(out / "a.srt.srt", "sift", "bubble")
    pipeline.summarize(path, out)
    for file in out.glob(".lecsum/ledger.*"):
        file.write_text("?" * 5000)
    pipeline.summarize(path, out, ratio=1, progress=(messages := Messages()))
    assert "Delete the outputs, but not .lecsum" in messages.text
    for file in filter(os.path.isfile, out.iterdir()):
        file.unlink()
    pipeline.summarize(path, out)
    assert "bubble" in full_text(result(out, "a.srt"))
