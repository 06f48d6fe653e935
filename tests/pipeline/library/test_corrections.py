"""The user's edits, through reruns, renames, new options and kills."""

import itertools
import json
import random
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from support import MANDARIN, RECORDINGS, SCRIPTS, TINY, Messages, edit, full_text, newest, report_rows, result, srt

import pipeline
from pipeline.edits.readback import read_export
from pipeline.storage.output_folder import OutputFolder

SOURCE = RECORDINGS[0].name


def again(workspace, inputs=("course",), **options):
    options = {"ratio": 0.25, "recognition": TINY} | options
    return pipeline.summarize([workspace / name for name in inputs], workspace / "notes", **options)


def shown(out, stem):
    return [newest(out, stem + suffix).read_text("utf-8") for suffix in (".json", ".srt", ".vtt", ".html")]


def test_one_word_survives_reruns_a_rename_a_second_course_and_the_loss_of_the_edited_file(
    workspace, forbid_recognition
):
    out = workspace / "notes"
    edit(path := out / f"{SOURCE}.srt", "paradox", "problem")
    typed = path.read_bytes()
    for _ in range(3):
        again(workspace)
        assert all("problem" in text and "paradox" not in text for text in shown(out, SOURCE))
    (workspace / "course" / SOURCE).rename(workspace / "course" / "new.opus")
    shutil.copytree(SCRIPTS[0].parent, workspace / "other")
    again(workspace, ["course", "other"])
    assert path.read_bytes() == typed
    path.unlink()
    again(workspace, ratio=0.5)
    assert all("problem" in text and "paradox" not in text for text in shown(out, "course/new.opus"))


def test_an_edit_is_undone_by_changing_it_back_and_a_stale_file_undoes_nothing(workspace, forbid_recognition):
    out = workspace / "notes"
    for suffix, old, new in (
        (".srt", "paradox", "problem"),
        (".vtt", "library", "shop"),
        (".srt", "problem", "paradox"),
    ):
        edit(out / (SOURCE + suffix), old, new)
        again(workspace)
    assert all(word in full_text(result(out, SOURCE)) for word in ("paradox", "shop"))


def test_outputs_that_are_renamed_with_their_input_keep_their_edits(workspace, forbid_recognition):
    edit(workspace / "notes" / f"{SOURCE}.srt", "paradox", "problem")
    for path in workspace.glob(f"*/{SOURCE}*"):
        path.rename(path.with_name(path.name.replace(SOURCE, "new.opus")))
    again(workspace)
    assert "problem" in full_text(result(workspace / "notes", "new.opus"))


def test_edits_carry_over_to_another_models_transcript(workspace):
    out = workspace / "notes"
    edit(out / f"{SOURCE}.srt", "paradox", "problem")
    edit(out / f"{SOURCE}.vtt", "Today we", "Friends, today we")
    report = again(workspace, [f"course/{SOURCE}"], recognition=replace(TINY, model="base"))
    assert result(out, SOURCE)["recognizer"] == {"model": "base", "version": 2}
    assert "birthday problem" in full_text(result(out, SOURCE))
    assert any(s["text"].startswith("Friends, today") for s in result(out, SOURCE)["sentences"])
    assert report.outcomes[0].note == ""


def test_an_edit_that_finds_no_place_is_reported_and_kept(tmp_path):
    lines = re.split(r"(?<=\.) ", " ".join(SCRIPTS[0].read_text().split()))
    (talk := tmp_path / "talk.srt").write_text(srt(lines))
    pipeline.transcribe(talk, out := tmp_path / "notes")
    edit(out / "talk.srt.srt", "paradox", "problem")
    edit(out / "talk.srt.srt", "library", "shop")
    talk.write_text(srt(["Quite other words stand here now." if "paradox" in line else line for line in lines]))
    for _ in range(2):
        [outcome] = pipeline.transcribe(talk, out).outcomes
        assert re.search(r'1 of your edits .* "paradox" to "problem" at \d', outcome.note)
        assert report_rows(out)[0]["note"] == outcome.note
        assert "shop" in full_text(result(out, "talk.srt"))
    talk.write_text(srt([*lines, "Goodbye."]))
    assert pipeline.transcribe(talk, out).outcomes[0].note == ""
    assert "problem" in full_text(result(out, "talk.srt"))


def test_another_lecture_under_the_same_name_gets_none_of_the_edits(tmp_path):
    def run(script):
        (tmp_path / "talk.srt").write_text(srt(script.read_text().split(". ")))
        pipeline.transcribe(tmp_path / "talk.srt", tmp_path / "notes")
        return full_text(result(tmp_path / "notes", "talk.srt"))

    run(SCRIPTS[0])
    with (tmp_path / "notes" / "talk.srt.srt").open("a") as file:
        file.write("99\n00:09:00,000 --> 00:09:01,000\nFarewell.\n")
    assert ["Farewell" in run(script) for script in (SCRIPTS[0], SCRIPTS[1], SCRIPTS[0])] == [True, False, True]


def test_an_edit_that_is_made_undone_and_made_again_outlasts_revisions_of_the_input(tmp_path):
    text = srt(SCRIPTS[0].read_text().split(". "))
    for revision, change in (("", "paradox problem"), ("", "problem paradox"), ("\n", "paradox problem"), ("", None)):
        (tmp_path / "talk.srt").write_text(text + revision)
        pipeline.transcribe(tmp_path / "talk.srt", tmp_path / "notes")
        if change:
            edit(tmp_path / "notes" / "talk.srt.srt", *change.split())
    assert "paradox" not in full_text(result(tmp_path / "notes", "talk.srt"))


def test_a_large_deletion_is_pointed_out(workspace, forbid_recognition):
    path = workspace / "notes" / f"{SOURCE}.srt"
    path.write_text("\n\n".join(path.read_text().split("\n\n")[:-12]))
    again(workspace, progress=(messages := Messages()))
    assert re.search(r"which delete \d+ words", messages.text)


def test_chapters_are_renamed_added_moved_and_removed(workspace, forbid_recognition):
    out = workspace / "notes"
    starts = [s["start"] for s in result(out, SOURCE)["sentences"]]
    at = [f"{int(start) // 60}:{int(start) % 60:02}" for start in starts]
    path = out / f"{SOURCE}.chapters.txt"
    for typed, firsts in (
        (f"0:00 Hello\n{at[5]} Hashing <b>\n{at[15]} Collisions\n", [0, 5, 15]),
        (f"Chapters\r\n00:00 - Hello\r\n\r\n{at[9]} Collisions\r\n", [0, 9]),
    ):
        path.write_text(typed)
        for options in ({}, {"chapters": 5}, {"method": "lte"}):
            again(workspace, **options)
            chapters = result(out, SOURCE)["chapters"]
            assert [(c["first_sentence"], c["start"]) for c in chapters] == [(i, starts[i]) for i in firsts]
            assert [c["title"] for c in chapters] == re.findall(r"\d (?:- )?([^\r\n]+)", typed)
    assert "Collisions" in (out / "index.html").read_text()
    path.write_text("0:00 Hello\n0:44 Between sentences\n59:00 Too late\n")
    assert "Too late" in again(workspace).outcomes[0].note
    assert "00:00:44.000 --> " in (out / f"{SOURCE}.chapters.vtt").read_text()
    path.write_text("0:00 Hello\nsoon Bye\n")
    assert "line 2" in again(workspace).outcomes[0].note
    assert result(out, SOURCE)["chapters"][1]["title"] == "Between sentences"


def test_a_chapters_title_is_edited_in_the_json_of_text_without_times(tmp_path):
    pipeline.summarize(SCRIPTS[0], tmp_path, chapters=2)
    data = result(tmp_path, name := SCRIPTS[0].name)
    data["chapters"][1] |= {"title": "Mine", "first_sentence": 7}
    (tmp_path / f"{name}.json").write_text(json.dumps(data, indent=2))
    pipeline.summarize(SCRIPTS[0], tmp_path)
    assert [(c["first_sentence"], c["title"] == "Mine") for c in result(tmp_path, name + ".lecsum")["chapters"]] == [
        (0, False),
        (7, True),
    ]


def test_a_damaged_log_is_named_and_never_overwritten(workspace, forbid_recognition):
    edit(path := workspace / "notes" / f"{SOURCE}.srt", "paradox", "problem")
    again(workspace)
    [log] = workspace.glob("notes/.lecsum/edits/*")
    log.write_bytes(damaged := log.read_bytes()[:-9])
    edit(path, "library", "shop")
    assert [log.name in outcome.note for outcome in again(workspace).failed] == [True]
    assert log.read_bytes() == damaged


class Killed(BaseException):
    pass


class Student:
    """Does random things to a course and its notes, and remembers what must show."""

    def __init__(self, root, seed, monkeypatch):
        self.draw, self.monkeypatch = random.Random(seed), monkeypatch
        self.course, self.out, self.numbers = root / "course", root / "notes", itertools.count(100)
        self.course.mkdir()
        lines = [script.read_text().replace(". ", ".\n").split("\n")[:24] for script in SCRIPTS]
        lines.append([line + "。" for line in MANDARIN.split()])
        self.paths = [self.course / f"{number}.vtt" for number in range(3)]
        for path, lecture_lines in zip(self.paths, lines):
            path.write_text(
                "WEBVTT\n\n" + srt([f"<v Ann>{line}" for line in lecture_lines if line.strip()], 6), "utf-8"
            )
        self.marks = [{} for _ in self.paths]  # for each lecture, by what was edited: the text that must show
        self.typed = {}  # the files that the user has saved
        self.stems = {}
        self.run()

    def run(self, **options):
        report = pipeline.summarize(self.course, self.out, **options)
        assert [(o.status, o.note) for o in report.outcomes if o.note or o.status == "failed"] == []
        self.stems = {self.paths.index(o.input): o.input.relative_to(self.course).as_posix() for o in report.outcomes}
        self.top = report.front.parent
        for number, stem in self.stems.items():
            files = [newest(self.top, stem + suffix) for suffix in (".vtt", ".chapters.txt")]
            text = "".join(path.read_text("utf-8") for path in files)
            assert [mark for mark in self.marks[number].values() if mark not in text] == []
            words = [mark for mark in self.marks[number].values() if mark.startswith("zq")]
            assert {(mark, text.count(mark)) for text in shown(self.top, stem)[1:3] for mark in words} == {
                (mark, 1) for mark in words
            }
            assert all(mark in text for text in shown(self.top, stem) for mark in words)
        assert len(result(self.top, "course")["lectures"]) == 3
        assert {path: path.read_bytes() for path in self.typed} == self.typed

    def rerun_with_options(self):
        choices = {"ratio": 0.5}, {"method": "lead"}, {"chapters": 3}, {"formats": ["json"]}, {"prune": True}
        self.run(**self.draw.choice(choices))

    def transcribe(self):
        pipeline.transcribe(self.course, self.out)
        self.run()

    def kill(self):
        """Stop at a random file operation, and lose whatever the output folder had not committed."""
        countdown, leave = itertools.count(self.draw.randrange(25), -1), OutputFolder.__exit__

        def dying(operation):
            def call(*args, **options):
                if next(countdown) <= 0:
                    raise Killed
                return operation(*args, **options)

            return call

        def without_commit(output, *error):
            if error[0]:
                output._db.rollback()
                output._changed = False
            leave(output, *error)

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "replace", dying(Path.replace))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            patch.setattr(OutputFolder, "__exit__", without_commit)
            pipeline.summarize(self.course, self.out, ratio=self.draw.random())

    def rename(self):
        a, b = self.draw.sample(range(3), 2)
        target = self.course / self.draw.choice(["", "week"]) / f"{next(self.numbers)}.vtt"
        target.parent.mkdir(exist_ok=True)
        old, self.paths[a] = self.paths[a], self.paths[a].rename(target)
        if self.draw.random() < 0.5:  # another lecture takes the name
            self.paths[b] = self.paths[b].rename(old)

    def move_course(self):
        new = self.course.rename(self.course.with_name(f"course{next(self.numbers)}"))
        self.paths, self.course = [new / path.relative_to(self.course) for path in self.paths], new

    def _change(self, suffix, change):
        """`change` edits the file's text in place of the user, and gives what it is about and what must show."""
        self.run()
        number = self.draw.randrange(3)
        path = newest(self.top, self.stems[number] + suffix)
        text, about, mark = change(path.read_text("utf-8"), next(self.numbers))
        path.write_text(text, "utf-8")
        self.typed[path], self.marks[number][about] = path.read_bytes(), mark

    def edit_word(self):
        def change(text, number):
            cue = self.draw.choice(
                [
                    s
                    for s in read_export(text.encode(), suffix).segments
                    if "\n" not in s.text and text.count(s.text) == 1 and "zq" not in s.text
                ]
            )
            word = self.draw.choice(list(re.finditer(r"[A-Za-z]+|[\u4e00-\u9fff]", cue.text)))
            kept = self.draw.choice(["", " " + word[0]])
            new = f"{cue.text[: word.start()]} zq{number}{kept}{cue.text[word.end() :]}".strip()
            return text.replace(cue.text, new), number, f"zq{number}"

        self._change(suffix := self.draw.choice([".srt", ".vtt", ".json"]), change)

    def add_cue(self):
        def change(text, number):
            minute = f"{number // 60:02}:{number % 60:02}"
            return f"{text}0\n{minute}:00,000 --> {minute}:02,000\nzq{number} added.\n\n", number, f"zq{number}"

        self._change(".srt", change)

    def edit_time(self):
        def change(text, number):
            return (
                re.sub(r"00:00:00\.\d+ -->", f"00:00:00.{number} -->", text, count=1),
                "time",
                f"00:00:00.{number} -->",
            )

        self._change(".vtt", change)

    def name_speaker(self):
        self._change(
            ".vtt", lambda text, number: (re.sub("<v .*?>", f"<v Dr {number}>", text), "speaker", f"<v Dr {number}>")
        )

    def title_chapter(self):
        self._change(
            ".chapters.txt",
            lambda text, number: (
                re.sub("0:00 .*", f"0:00 Part {number}", text, count=1),
                "title",
                f"0:00 Part {number}",
            ),
        )

    def delete_an_edited_file(self):
        self.run()
        if self.typed:
            self.typed.pop(path := self.draw.choice(sorted(self.typed)))
            path.unlink()


@pytest.mark.parametrize("seed", range(6))
def test_every_edit_still_shows_whatever_happens_next(tmp_path, monkeypatch, seed):
    student = Student(tmp_path, seed, monkeypatch)
    edits = ["edit_word"] * 4 + ["add_cue", "edit_time", "name_speaker", "title_chapter"]
    events = ["run", "rerun_with_options", "transcribe", "rename", "move_course", "delete_an_edited_file"] + [
        "kill"
    ] * 4
    for _ in range(10):
        for action in (student.draw.choice(edits), *student.draw.choices(events, k=3)):
            getattr(student, action)()
    student.run()
    assert any(student.marks)
