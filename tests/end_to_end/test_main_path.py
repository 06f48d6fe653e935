import csv
import itertools
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from support import (
    MANDARIN,
    RECORDINGS,
    SAMPLE_RATE,
    SCRIPTS,
    TINY,
    error_rate,
    full_text,
    lecsum,
    result,
    speech,
    write_media,
)

import pipeline
from asr.sentences import in_script
from asr.text import count_words
from asr.transcript import Sentence, Transcript, Word
from pipeline.transcripts.cache import candidate_keys, transcript_key
from prosody.contour import track_contour
from prosody.features import HOP_SECONDS, measure_prosody, normalize_prosody
from summarize.analysis import Analysis

SOURCE = RECORDINGS[0].name


def test_a_recording_becomes_the_documented_json(example_notes):
    notes = result(example_notes / "notes", SOURCE)
    assert (notes["format"], notes["source"], notes["language"]) == (1, SOURCE, "en")
    assert error_rate(SCRIPTS[0].read_text(), full_text(notes)) < 0.08
    words = [word for sentence in notes["sentences"] for word in sentence["words"]]
    assert all(
        a["start"] <= a["end"] <= b["start"] + 0.02 and 0 <= a["confidence"] <= 1 for a, b in itertools.pairwise(words)
    )
    assert np.std([word["prosody"]["energy_mean"] for word in words]) == pytest.approx(1, abs=0.02)
    said = [line.get("original", line["text"]) for line in notes["summary"]]
    assert said == [notes["sentences"][line["sentence"]]["text"] for line in notes["summary"]]
    assert 0 < sum(count_words(line["text"]) for line in notes["overview"]) <= 80
    assert sum(map(count_words, said)) / count_words(full_text(notes)) == pytest.approx(0.25, abs=0.02)
    term = next(term for term in notes["key_terms"] if term["term"] == "hash function")
    assert {word["text"] for word in words if any(abs(word["start"] - time) < 0.006 for time in term["times"])} == {
        "hash"
    }
    course = result(example_notes / "notes", "course")
    assert [lecture["source"] for lecture in course["lectures"]] == [path.name for path in RECORDINGS]
    assert len(course["key_terms"]) >= 50
    assert "source" not in course
    assert (
        pipeline.read_notes(example_notes / "notes" / f"{SOURCE}.json").summary[0].text == notes["summary"][0]["text"]
    )


def test_another_ratio_needs_no_recognition_and_not_even_torch(workspace):
    script = (
        "import pipeline, sys; pipeline.summarize('course', 'notes', ratio=1, recognition=pipeline.Recognition('tiny'))"
    )
    subprocess.run([sys.executable, "-c", script + "; sys.exit('torch' in sys.modules)"], cwd=workspace, check=True)
    notes = result(workspace / "notes", SOURCE)
    assert len(notes["summary"]) == len(notes["sentences"])


def test_without_a_model_the_other_devices_default_serves_but_a_lesser_one_does_not():
    default = pipeline.Recognition()
    assert transcript_key("content", "tiny", default) not in candidate_keys("content", default)
    key = transcript_key("content", "openai/whisper-large-v3-turbo", default)
    assert candidate_keys("content", default)[key] == "large-v3-turbo"
    assert key not in candidate_keys("content", pipeline.Recognition("small"))


def test_stressing_any_term_raises_its_score_and_text_ranks_without_prosody(example_notes):
    recognized = Transcript.from_json(result(example_notes / "notes", SOURCE))
    words = [word for sentence in recognized.sentences for word in sentence.words]

    def analysed(samples):
        contour = track_contour(samples)
        clock = HOP_SECONDS * np.arange(len(contour.energy))
        measured = [
            Sentence(s.text, words=tuple(measure_prosody(s.words, contour, clock))) for s in recognized.sentences
        ]
        return Analysis([Transcript(tuple(normalize_prosody(measured)))])

    def scores(analysis):
        return {term.term.lower(): term.score for term in analysis.term_lister.lecture_terms(0, 1000)}

    def with_stress_on(term):
        samples = speech().copy()
        for word in (word for word in words if word.text.lower().startswith(term)):
            span = slice(int(word.start * SAMPLE_RATE), int(word.end * SAMPLE_RATE))
            steps = np.arange(len(samples[span]))
            samples[span] = 2.5 * np.interp(1.25 * steps % len(steps), steps, samples[span])  # louder and higher
        return analysed(samples)

    plain = analysed(speech())
    before = scores(plain)
    terms = [term for term in before if " " not in term][:8]  # the best single words, whichever they are
    stressed = list(map(with_stress_on, terms))
    assert len(terms) == 8
    assert [term for term, analysis in zip(terms, stressed) if scores(analysis)[term] <= before[term]] == []
    as_text = (analysis.replace(tokens=analysis.tokens.without("prosody")) for analysis in (plain, stressed[0]))
    assert np.array_equal(*(analysis.term_scores for analysis in as_text))


def test_traditional_script_converts_sentence_and_words_together():
    converted = in_script(Sentence("头发和发展", words=(Word("头发"), Word("和"), Word("发展"))), "traditional")
    assert (converted.text, [word.text for word in converted.words]) == ("頭髮和發展", ["頭髮", "和", "發展"])


def test_a_bad_file_gets_one_line_and_the_rest_are_processed(tmp_path):
    (tmp_path / "=bad.mp3").write_text("not audio")
    (tmp_path / "talk.txt").write_text(MANDARIN, encoding="utf-8")
    write_media(tmp_path / "clip.wav", speech(0, 9))
    done = lecsum("transcribe", ".", "--out", "out", "--model", "tiny", cwd=tmp_path)
    lines = [line for line in done.stderr.splitlines() if "s left" not in line]
    assert (done.returncode, done.stdout, len(lines)) == (1, "", 2)
    assert re.search(r"=bad\.mp3: not readable", lines[0])
    assert lines[1] == "2 done, 1 failed. The transcripts are in out"
    assert not {"summary", "chapters", "key_terms"} & set(result(tmp_path / "out", "clip.wav"))
    with (tmp_path / "out" / "report.csv").open(encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["failed", "done", "done"]


@pytest.mark.parametrize(
    "options",
    [
        "--ratio 2",
        "--method best",
        "--compress most",
        "--format pdf",
        "--script pinyin",
        "--device tpu",
        "--ranker nothing",
        "--bogus",
    ],
)
def test_a_wrong_call_ends_with_status_2_and_writes_nothing(tmp_path, options):
    done = lecsum("summarize", SCRIPTS[0], "--out", tmp_path / "out", *options.split())
    assert done.returncode == 2
    assert options.split()[0] in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_an_unknown_language_or_model_is_a_wrong_call(tmp_path):
    for options in (pipeline.Recognition("tiny", "xx"), pipeline.Recognition("smal")):
        with pytest.raises(pipeline.UsageError):
            pipeline.transcribe(RECORDINGS, tmp_path, recognition=options)


def test_help_imports_nothing_heavy():
    script = "import sys, pipeline.cli; print(sorted({'numpy', 'torch', 'rich', 'jinja2'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_compressing_and_the_reel_from_the_command_line(workspace):
    done = lecsum(
        "summarize", "course", "--out", "notes", "--model", "tiny", "--compress", "0.7", "--reel", cwd=workspace
    )
    assert done.returncode == 0, done.stderr
    lines = result(workspace / "notes", SOURCE)["summary"]
    assert sum(len(line["words"]) for line in lines) < sum(len(line["original"].split()) for line in lines)
    assert (workspace / "notes" / f"{SOURCE}.summary.mp3").stat().st_size > 50_000
    hits = json.loads(lecsum("search", "notes", "rotations", "--json", cwd=workspace).stdout)
    assert hits[0]["lecture"] == RECORDINGS[1].name
    assert hits[0]["start"] > 60


def test_format_chooses_the_files(tmp_path):
    pipeline.summarize(SCRIPTS[0], tmp_path, formats=["md"], recognition=TINY)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["1-hash-tables.txt.md", "course.md", "report.csv"]
