"""Reading captions, plain text and JSON, and the sentence and word splitting that they rely on."""

import json

import pytest
from support import MANDARIN, srt

from asr.documents.reader import read_document
from asr.errors import InputError
from asr.langid import guess_language
from asr.language import to_script
from asr.sentences import make_sentences
from asr.text import count_words, join, word_spans
from asr.transcript import Word

LINES = ["A heap keeps its smallest", "key on top. Dr. Müller said “so”", "at the café."]
TEXTS = ["A heap keeps its smallest key on top.", "Dr. Müller said “so” at the café."]


@pytest.fixture
def read(tmp_path):
    """A function that saves text as a file, and reads the file as a transcript."""

    def read(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_document(tmp_path / name)

    return read


def texts(transcript):
    return [sentence.text for sentence in transcript.sentences]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_captions_become_sentences_however_they_were_saved(read, encoding, newline):
    transcript = read("a.srt", srt(LINES).replace("\n", newline), encoding)
    assert texts(transcript) == TEXTS
    assert (transcript.sentences[0].start, transcript.sentences[-1].end, transcript.language) == (0, 12, "en")


@pytest.mark.parametrize(
    ("encoding", "script"), [("gbk", "simplified"), ("big5", "traditional"), ("utf-16", "traditional")]
)
def test_chinese_captions_keep_their_script_and_gain_punctuation(read, encoding, script):
    text = MANDARIN if script == "traditional" else to_script(MANDARIN)
    transcript = read(
        "a.srt",
        srt(text.replace(" loss function", "loss_function").replace(" learning rate", "LR").split(), 2),
        encoding,
    )
    assert transcript.language == "zh"
    assert transcript.sentences[0].text.startswith(text[:10] + "，")
    assert all(s.text.endswith("。") and 10 < count_words(s.text) < 75 for s in transcript.sentences)


def test_webvtt_voices_become_speakers_and_markup_and_notes_are_dropped(read):
    transcript = read(
        "a.vtt",
        "WEBVTT\n\nNOTE unseen\n\nfirst\n00:01.000 --> 00:03.000 line:0\n<v.loud Ann Lee><b>Swap</b> if a<b and "
        "c>d.</v>\n\n"
        "NOTE also unseen\n\n00:03.000 --> 00:05.000\n<v Bo>{\\an8}Is R&amp;D &lt; 5? [APPLAUSE]\n",
    )
    assert [(s.speaker, s.text) for s in transcript.sentences] == [
        ("Ann Lee", "Swap if a<b and c>d."),
        ("Bo", "Is R&D < 5?"),
    ]


def test_speaker_labels_and_a_cue_that_is_a_number(read):
    transcript = read("a.srt", srt(["PROFESSOR: The answer is", "42", "exactly.", "AUDIENCE: Why?"]))
    assert [(s.speaker, s.text) for s in transcript.sentences] == [
        ("Professor", "The answer is 42 exactly."),
        ("Audience", "Why?"),
    ]


def test_names_before_a_colon_are_speakers_only_when_they_recur(read):
    assert texts(read("a.srt", srt(["HTML: a language.", "It has tags."]))) == ["HTML: a language.", "It has tags."]
    meeting = read("b.srt", srt(["Ann Lee: Hello.", "Bo: Hi.", "Ann Lee: Shall we?"]))
    assert [s.speaker for s in meeting.sentences] == ["Ann Lee", "Bo", "Ann Lee"]


def test_rolling_captions_give_each_line_once_but_real_repeats_stay(read):
    rolling = srt(["it is very", "it is very\nvery good.", "very good.\nNow we stop."])
    assert texts(read("a.srt", rolling)) == ["it is very very good.", "Now we stop."]
    assert texts(read("b.srt", srt(["No.", "No.", "No."]))) == ["No."] * 3


def test_bilingual_captions_give_whole_sentences_in_each_language(read):
    cues = ["堆把最小的\nA heap keeps the", "放在上面。\nsmallest on top."] * 2
    assert set(texts(read("a.srt", srt(cues)))) == {"堆把最小的放在上面。", "A heap keeps the smallest on top."}


def test_substation_and_wrapped_plain_text(read):
    ass = "[Script Info]\nScriptType: v4.00+\n[V4+ Styles]\n[Events]\n"
    ass += "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\i1}Hi\\Nthere.\n"
    assert texts(read("a.ass", ass)) == ["Hi there."]
    assert texts(read("a.txt", "Heaps\n\n" + "\n".join(LINES))) == ["Heaps", *TEXTS]


def test_json_keeps_its_sentence_boundaries(read):
    given = ["one. two", "", "three"]
    assert texts(read("a.json", json.dumps({"sentences": [{"text": text} for text in given]}))) == given


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "sentences"),
        ('{"sentences": ["x"]}', "sentence 1"),
        ('{"sentences": [{"text": "x", "start": "1:02"}]}', '"start" must be a number'),
        ('{"sentences": [{"text": "x", "words": [{"text": "x", "confidence": 97}]}]}', "between 0 and 1"),
        ('{"format": 99, "sentences": []}', "newer"),
        (" ", "empty"),
    ],
)
def test_the_error_for_bad_json_gives_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read("a.json", content)


def test_pauses_make_sentences_where_there_is_no_punctuation():
    lines = ["the first thing to know about a heap is that it keeps the smallest key on top"] * 5
    words = [
        Word(text, 10 * n + i / 2, 10 * n + i / 2 + 0.5)
        for n, line in enumerate(lines)
        for i, text in enumerate(line.split())
    ]
    assert [s.text for s in make_sentences(words)] == [line.capitalize() + "." for line in lines]


@pytest.mark.parametrize(
    "text", ["我們用GPT-4來做「深度思考」，對吧？", "It's 3.14 (roughly), isn't it?", "これはペンです。"]
)
def test_words_join_back_to_their_text(text):
    assert join(text[a:b] for a, b in word_spans(text)) == text


def test_word_counts_and_language_guesses():
    assert count_words("我们用 GPT 做 it's") == 6
    samples = {
        "de": "Das ist ein Baum, und er hat viele Blätter.",
        "ja": "これはペンです。",
        "zh": "我们用 learning rate 来控制",
        "en": TEXTS[0],
    }
    assert {code: guess_language(text) for code, text in samples.items()} == {code: code for code in samples}


@pytest.mark.parametrize(
    "line",
    [
        "Pass &notes and add &copy=2 to the address.",
        "Write p = &copy; and q = &sum; here.",
        "Read A[HASH] and grid[ROW][COLUMN] now.",
        "The list is [A, B, C] and x = [NULL] holds.",
        "A Map<U> or a List<B> takes the <b> tag.",
        "Loop while i<v && j>0 holds.",
        "Open C:\\New\\Notes and read p->[NEXT] there.",
        "[HASH] is a macro.",
        "<U> U map(x) is generic.",
    ],
)
def test_code_in_captions_stays_as_it_is(read, line):
    assert texts(read("a.srt", srt([line]))) == [line]


def test_real_markup_and_sounds_are_removed_and_references_are_decoded(read):
    cues = [
        "<I>R&amp;D at the caf&eacute;",
        "isn&#39;t <u>hard</u>, [COUGHS] <i>they",
        "say</i> [SNAPS FINGERS] now.[INAUDIBLE]",
        "[BELL]",
    ]
    assert texts(read("a.srt", srt(cues))) == ["R&D at the café isn't hard, they say now."]


SAMPLES_BY_ENCODING = {
    "cp1256": "اليوم ندرس جدول التجزئة وهو بنية بيانات تجد أي عنصر في خطوة واحدة.",
    "cp1253": "Σήμερα μελετάμε τον πίνακα κατακερματισμού, μια δομή δεδομένων.",
    "cp1255": "היום נלמד על טבלת גיבוב, מבנה נתונים שמוצא כל פריט בצעד אחד.",
    "cp1254": "Bugün karma tablosunu işleyeceğiz, her öğeyi yaklaşık bir adımda bulan bir yapı.",
    "iso8859-6": "اليوم ندرس جدول التجزئة وهو بنية بيانات تجد أي عنصر في خطوة واحدة.",
    "iso8859-7": "Άρα σήμερα μελετάμε τον πίνακα κατακερματισμού, μια δομή δεδομένων.",
    "cp1252": "We meet at the café on Friday.",
    "cp1251": "Сегодня мы изучаем хеш-таблицу, структуру данных.",
    "cp1250": "Dziś omówimy tablicę mieszającą, która znajduje każdy element.",
    "cp932": "今日はハッシュテーブルについて勉強します。",
    "cp949": "오늘은 해시 테이블에 대해 공부합니다.",
    "gbk": "今天我们来讲梯度下降，它是训练神经网络的方法。",
}


@pytest.mark.parametrize("encoding", SAMPLES_BY_ENCODING)
def test_code_pages_and_a_stray_byte_in_utf8(read, tmp_path, encoding):
    line = SAMPLES_BY_ENCODING[encoding]
    assert texts(read("a.srt", srt([line]), encoding)) == [line]
    (path := tmp_path / "b.srt").write_bytes(srt([line]).encode().replace(b"000\n", b"000\n\x92"))
    assert texts(transcript := read_document(path)) == [line]
    assert transcript.warnings == ("damaged or cut off: 1 unreadable character left out",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_a_file_cut_inside_a_character_gives_the_rest(tmp_path, encoding):
    (path := tmp_path / "a.txt").write_bytes((SAMPLES_BY_ENCODING["gbk"] + "好").encode(encoding)[:-1])
    assert texts(transcript := read_document(path)) == [SAMPLES_BY_ENCODING["gbk"]]
    assert "cut off" in transcript.warnings[0]
