import html
import itertools
import random
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from support import MANDARIN, lectures, transcript

from asr.text import join, word_spans
from asr.transcript import Sentence, Word
from pipeline.edits.readback import read_export
from pipeline.exports import captions, markdown
from pipeline.exports.document import Notes
from summarize.notes import Chapter, Ranking

HOSTILE = [
    "</script><b>x</b> <b y",
    "a --> b &amp; {\\an8} c\\N",
    "# *a* _b_ `c` [d](e) ![f](g) ~~h~~ | $i$",
    "- x",
    "1. y",
    "> z <!--",
]


@pytest.mark.parametrize("seed", range(6))
def test_captions_keep_to_two_lines_of_42_columns_and_7_seconds_and_to_whole_words(seed):
    draw, text = (
        random.Random(seed),
        MANDARIN.replace(" ", "") if seed % 2 else " ".join(s.text for s in lectures()[0].sentences),
    )
    words, at = [], 0.0
    for a, b in word_spans(text):
        words.append(Word(text[a:b], at, at := at + draw.uniform(0.05, 0.2 + seed / 5)))
    cues = captions.make_captions(transcript(Sentence(join(w.text for w in words), 0, at, words=tuple(words))))
    lines = [cue.text.split("\n") for cue in cues]
    assert all(len(caption) <= 2 and max(map(captions.display_width, caption)) <= 42 for caption in lines)
    assert all(0 < a.end - a.start <= 7.001 and a.end <= b.start + 1e-9 for a, b in itertools.pairwise(cues))
    ends = np.cumsum([len(line.replace(" ", "")) for caption in lines for line in caption])
    assert set(ends) <= set(np.cumsum([len(word.text) for word in words]))
    assert ends[-1] == len(text.replace(" ", ""))


@pytest.mark.parametrize("text", HOSTILE)
def test_syntax_in_speech_stays_text_in_captions_and_markdown(text, tmp_path):
    for suffix, write in ((".srt", captions.srt), (".vtt", captions.vtt)):
        (path := tmp_path / f"a{suffix}").write_text(written := write([captions.Caption(0, 1, text)]), encoding="utf-8")
        assert written.count("-->") == 1
        assert not re.search(r"<[/\w]", written)
        assert read_export(path.read_bytes(), suffix).segments[0].text == text
    shown = MarkdownIt("gfm-like", {"linkify": False}).render(markdown.escape(text))
    assert re.findall("<[^>]*>", shown) == ["<p>", "</p>"]
    assert html.unescape(shown[3:-5]) == text


def test_chapters_for_youtube_start_at_zero_and_skip_those_it_would_reject():
    sentences = [Sentence("x", start, start + 1) for start in (5, 65, 70, 3700)]
    chapters = [Chapter(i, title, ()) for i, title in enumerate(["a<b", "brief", "c", "d"])]
    cues = captions.chapter_captions(Notes("a.mp3", transcript(*sentences, duration=4000), Ranking(chapters)))
    assert captions.youtube_list(cues) == "0:00 a‹b\n1:10 c\n1:01:40 d\n"
    assert "01:01:40.000 --> 01:06:40.000\nd" in captions.vtt(cues)
