"""From an edited export to records, and from records to a corrected transcript."""

import json
import random
import re
from dataclasses import replace

import pytest
from support import MANDARIN, SCRIPTS, srt

from asr.documents.reader import read_document
from asr.errors import InputError
from asr.text import join, units
from asr.transcript import Sentence, Transcript
from pipeline.edits.diff import find_edits
from pipeline.edits.readback import read_export
from pipeline.edits.records import EditLog
from pipeline.edits.replay import replay
from pipeline.exports import captions
from pipeline.storage.serialize import to_json

LINES = [
    "Today we study the hash table.",
    "It finds any item in about one step.",
    "A hash function turns a key into a number.",
    "Two keys may land in one bucket, and that is a collision.",
    "We then chain them in a list.",
]
CHINESE = ["我们用剃度下降训练模型。", "每一步都更新参数。", "步子的大小叫做学习率。"]
WRITERS = {
    ".srt": lambda transcript: captions.srt(captions.make_captions(transcript)),
    ".vtt": lambda transcript: captions.vtt(captions.make_captions(transcript)),
    ".json": lambda transcript: to_json(transcript.to_json()).decode(),
}


@pytest.fixture
def transcript_of(tmp_path):
    """Makes a transcript by reading an SRT file that has a cue of `seconds` for each line."""

    def read(lines, seconds=4):
        (tmp_path / "in.srt").write_text(srt(lines, seconds), "utf-8")
        return read_document(tmp_path / "in.srt")

    return read


def edits_by(change, transcript, suffix=".srt", script="simplified"):
    """The records from editing the transcript's export. `change` is a function of its text, or an (old, new) pair."""
    before = WRITERS[suffix](transcript)
    after = change(before) if callable(change) else before.replace(*change)
    assert after != before
    return find_edits(*(read_export(text.encode(), suffix) for text in (before, after)), script, False)


def corrected(transcript, edits, script="simplified"):
    """Replay the edits, checking that all are placed and that each sentence's words match its text."""
    result = replay(transcript, edits, script)
    assert not result.unplaced
    assert all(join(w.text for w in s.words).split() == s.text.split() for s in result.transcript.sentences if s.words)
    return result.transcript


def texts(transcript):
    return [sentence.text for sentence in transcript.sentences]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("lines", "old", "new"),
    [
        (LINES, "It finds", "Well, It finds"),
        (LINES, "It finds", "It It finds"),
        (LINES, "Today we", "Good. Today we"),
        (LINES, "one step.", "one step. Really."),
        (LINES, "a list.", "a list. Bye."),
        (LINES, "hash table", "hash-table"),
        (LINES, "any item", 'any "item"'),
        (LINES, "a key into", "a Key, into"),
        (LINES, "about one", "one"),
        (LINES, "Today we", "We"),
        (CHINESE, "剃度", "梯度"),
        (CHINESE, "每一步", "然后每一步"),
        (CHINESE, "参数。", "参数。好。"),
        (CHINESE, "做学习率", "做learning rate"),
        (CHINESE, "下降训练", "下降，训练"),
    ],
)
def test_an_edit_changes_its_own_sentence_and_no_other(transcript_of, suffix, lines, old, new):
    original = transcript_of(lines)
    escaped = json.dumps(new, ensure_ascii=False)[1:-1] if suffix == ".json" else new
    edits = edits_by(lambda text: text.replace(old, escaped, 1), original, suffix)
    expected = [line.replace(old, new) for line in lines]
    assert texts(once := corrected(original, edits)) == expected
    assert [s.start for s in once.sentences] == [s.start for s in original.sentences]
    assert texts(corrected(original, edits * 2)) == expected  # as when the same edit is made in two files


@pytest.mark.parametrize("seed", range(40))
def test_any_edits_give_exactly_the_edited_text_round_after_round(transcript_of, seed):
    rng = random.Random(seed)
    chinese = seed % 2
    lines = MANDARIN.split() if chinese else re.split(r"(?<=[.?]) ", " ".join(SCRIPTS[0].read_text().split()))
    current = original = transcript_of(lines * (1 + seed % 3), 6)
    log = []
    for _ in range(3):
        cues = []
        for cue in captions.make_captions(current):
            pieces = list(cue.text) if chinese else cue.text.split()
            while pieces and rng.random() < 0.3:
                at = rng.randrange(len(pieces))
                piece = pieces[at]
                new = "新" if chinese else "new"
                pieces[at : at + rng.choice([1, 1, 2])] = rng.choice(
                    [[], [new], [new, piece], [piece, piece], [piece + "s"]]
                )
            cues += [cue._replace(text=("" if chinese else " ").join(pieces))] * (rng.random() > 0.03)
        log += edits_by(lambda _, cues=cues: captions.srt(cues), current)
        current = replay(original, log, "simplified").transcript
        expected = "".join(units(" ".join(cue.text for cue in cues)))
        assert "".join(units(" ".join(texts(current)))) == expected
        assert "".join(units(" ".join(w.text for s in current.sentences for w in s.words))) == expected


def test_a_repeated_line_is_corrected_only_where_it_was_edited(transcript_of):
    original = transcript_of(["No, no."] * 30)
    edits = edits_by(("00:01:24,000\nNo, no.", "00:01:24,000\nNo, now."), original)
    assert texts(corrected(original, edits)) == ["No, no."] * 20 + ["No, now."] + ["No, no."] * 9


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("A hash fiction turns a key into a number.", None),  # the same misrecognition
        ("a hash friction, turns the key into a number", "a hash function, turns the key into a number"),
        ("A hash funk shun turns a key into a number.", None),
        ("A hash Function turns a key into a number.", None),  # recognized correctly
    ],
)
def test_an_edit_carries_over_to_another_transcript(transcript_of, other, expected):
    edits = edits_by(("fiction", "function"), transcript_of([line.replace("function", "fiction") for line in LINES]))
    new = transcript_of(
        ["Okay, so, today we study hash tables.", "It finds an item in about 1 step.", other, *LINES[3:]]
    )
    assert (expected or LINES[2]) in " ".join(texts(corrected(new, edits)))


def test_an_edit_whose_words_are_gone_is_reported_and_changes_nothing(transcript_of):
    edits = edits_by(("a key", "a name"), transcript_of(LINES))
    new = transcript_of([*LINES[:2], "Something else entirely was heard at this point.", *LINES[3:]])
    assert replay(new, edits, "simplified") == (new, [], edits)


def test_an_edit_is_converted_to_the_transcripts_chinese_script(transcript_of):
    edits = edits_by(("剃度下降", "随机梯度下降"), transcript_of(CHINESE))
    traditional = transcript_of(["我們用剃度下降訓練模型。", "每一步都更新參數。"])
    assert texts(corrected(traditional, edits, "traditional"))[0] == "我們用隨機梯度下降訓練模型。"


@pytest.mark.parametrize(
    "change",
    [
        ("00:00:04,000 --> 00:00:08,000", "00:00:04,600 --> 00:00:05,100"),
        ("00:00:16,000 --> 00:00:20,000", "00:00:16,000 --> 00:00:29,000"),
        ("00:00:04,000 --> 00:00:08,000\nIt finds", "00:00:04,500 --> 00:00:07,000\nSo it seeks"),
        ("08,000\nIt finds any item in", "05,500\nIt finds any item\n\n9\n00:00:06,000 --> 00:00:08,000\nin"),
        ("a list.\n", "a list.\n\n6\n00:00:30,000 --> 00:00:30,400\nAny questions?\n"),
        ("1\n00:00:00,000", "0\n00:00:00,000 --> 00:00:01,000\nHello.\n\n1\n00:00:01,000"),
        lambda text: text.replace("00:00:", "00:01:"),
        (
            "04,000\nToday we study the hash table.\n\n2\n00:00:04,000 --> 00:00:08,000\n",
            "08,000\nToday we study the hash table.\n",
        ),
        ("one step.\n", "one step.\n\n9\n00:00:05,000 --> 00:00:07,500\nAny item in about one stop?\n"),
    ],
)
def test_edited_times_and_added_cues_come_back_as_they_were_typed(transcript_of, change):
    original = transcript_of(LINES)
    typed = change(WRITERS[".srt"](original)) if callable(change) else WRITERS[".srt"](original).replace(*change)
    written = WRITERS[".srt"](corrected(original, edits_by(change, original) * 2))
    assert read_export(written.encode(), ".srt") == read_export(typed.encode(), ".srt")


def test_an_added_cue_is_not_duplicated_in_a_transcript_that_has_its_speech(transcript_of):
    whole = transcript_of(LINES)
    lacking = replace(whole, sentences=whole.sentences[:1] + whole.sentences[2:])
    edits = edits_by(lambda text: text + f"9\n00:00:04,000 --> 00:00:08,000\n{LINES[1]}\n", lacking)
    misrecognized = transcript_of([line.replace("item", "atom") for line in LINES])
    assert [texts(corrected(other, edits)) for other in (lacking, whole, misrecognized)] == [LINES] * 3


def test_speakers_are_renamed_swapped_or_changed_for_one_line(transcript_of):
    def spoken_by(names):
        return Transcript(tuple(replace(s, speaker=name) for s, name in zip(transcript_of(LINES).sentences, names)))

    def speakers(transcript, change, suffix=".vtt"):
        edits = edits_by(change, spoken_by("AABAB"), suffix)
        return "".join(sentence.speaker for sentence in corrected(transcript, edits).sentences)

    assert speakers(spoken_by("AABAB"), ("<v A>", "<v X>")) == "XXBXB"
    assert speakers(spoken_by("AABAB"), ('"speaker":"B"', '"speaker":"X"'), ".json") == "AAXAX"
    assert speakers(spoken_by("BBABA"), ("<v A>", "<v X>")) == "XXAXA"  # a new diarization has swapped the labels
    assert speakers(spoken_by("AABAB"), ("<v A>It", "<v B>It")) == "ABBAB"
    assert (
        speakers(spoken_by("AABAB"), lambda text: re.sub("<v (.)", lambda v: "<v " + "AB"[v[1] == "A"], text))
        == "BBABA"
    )
    assert edits_by(lambda text: re.sub("<v .>", "", text), spoken_by("AABAB"), ".vtt") == []


def test_sentences_can_be_added_to_and_deleted_from_untimed_text():
    def change(text):
        data = json.loads(text)
        data["sentences"][1:2] = []
        data["sentences"].insert(3, {"text": "That is rare."})
        return json.dumps(data)

    original = Transcript(tuple(map(Sentence, LINES)))
    assert texts(corrected(original, edits_by(change, original, ".json"))) == [
        LINES[0],
        *LINES[2:4],
        "That is rare.",
        LINES[4],
    ]


def test_a_correction_in_the_words_of_the_json_is_applied(transcript_of):
    edits = edits_by(('{"text":"bucket,"', '{"text":"slot,"'), transcript_of(LINES), ".json")
    assert "one slot, and" in texts(corrected(transcript_of(LINES), edits))[3]


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        (".srt", lambda _: srt(CHINESE), "less than half"),
        (".srt", lambda _: "", "empty"),
        (".srt", ("00:00:04,000 --> 00:00:08,000", "00:00:04,000 --> 00:00:O8,000"), "at 0:04 doesn't end"),
        (".srt", ("00:00:04,000 --> 00:00:08,000", "00:00:04;000 --> 00:00:08,000"), "not a time line"),
        (".json", ('"sentences":[', '"sentences":[,'), "not valid"),
    ],
)
def test_a_file_that_is_no_correction_is_refused(transcript_of, suffix, change, cause):
    with pytest.raises(InputError, match=cause):
        edits_by(change, transcript_of(LINES), suffix)


def test_the_log_round_trips_every_kind_of_record_and_ignores_a_repeated_batch(transcript_of, tmp_path):
    def change(text):
        return (
            text.replace("table", "map").replace("20.000", "21.000").replace("It ", "<v Bo>It ")
            + "00:30.000 --> 00:31.000\nBye."
        )

    edits = edits_by(change, transcript_of(LINES), ".vtt")
    edits += find_edits(*(read_export(text, ".chapters.txt") for text in (b"0:00 A", b"0:00 B")), "simplified", True)
    assert len({type(edit) for edit in edits}) == 5
    for _ in range(2):
        EditLog(tmp_path, "digest").append(edits, "one batch")
    assert EditLog(tmp_path, "digest").read() == edits


def test_a_full_stop_that_was_typed_never_opens_a_sentence(transcript_of):
    edits = edits_by(
        ("table that it", "table. Good. It"),
        transcript_of(["Today we study the hash table that it finds any item.", *LINES[2:]]),
    )
    new = transcript_of(["Today we study the hash table.", "But it finds any item.", *LINES[2:]])
    assert texts(corrected(new, edits))[:2] == ["Today we study the hash table.", "Good. It finds any item."]


def test_the_only_speakers_name_can_be_removed_again(transcript_of):
    edits = edits_by(("It finds", "<v Bo>It finds"), transcript_of(LINES), ".vtt")
    edits += edits_by(("<v Bo>", ""), corrected(transcript_of(LINES), edits), ".vtt")
    assert corrected(transcript_of(LINES), edits).sentences == transcript_of(LINES).sentences


def test_chapters_stay_with_their_sentences_when_text_and_times_change(transcript_of):
    def chapter_list_edits(*lists):
        return find_edits(*(read_export(text, ".chapters.txt") for text in lists), "simplified", False)

    edits = chapter_list_edits(b"0:00 A", b"0:00 A\n0:12 B")
    edits += edits_by(lambda text: text.replace("00:00:", "00:01:").replace(LINES[1], ""), transcript_of(LINES))
    for later_edits, title in (
        ([], "B"),
        (chapter_list_edits(b"0:12 B", b"0:12 C"), "C"),
        (chapter_list_edits(b"1:12 B", b"1:12 D"), "D"),
    ):
        transcript, [_, chapter], _ = replay(transcript_of(LINES), edits + later_edits, "simplified")
        assert (transcript.sentences[chapter.first_sentence].text, chapter.title) == (LINES[3], title)
