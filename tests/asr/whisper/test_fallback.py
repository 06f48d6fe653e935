"""Decoding again, and settling languages. A scripted engine supplies the faults, which no clean clip provokes."""

import itertools
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support import error_rate
from whisper.tokenizer import get_tokenizer

from asr.audio.frames import VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window
from asr.text import join
from asr.whisper.decode import Decoded
from asr.whisper.fallback import FallbackDecoder
from asr.whisper.recognizer import main_language, recognize, to_sentences
from asr.whisper.words import decoded_words

TOKENIZER = get_tokenizer(True)
WORDS = """one morning when the baker opened his shop he found that a fox had eaten every loaf and left
    behind nothing but crumbs upon the floor so he set out across fields to ask advice from an old
    miller who lived beside our river""".split()


def decoded(text, seconds, language="en", chance=0.9, looped=False, reach=1.0, sure=0.99):
    tokens = TOKENIZER.encode(text)
    edges = np.linspace(0, seconds * reach, len(tokens) + 1)
    others = {"en" if language != "en" else "zh": 1 - sure}
    return Decoded(tokens, np.full(len(tokens), chance), edges, language, {language: sure} | others, 0.0, looped)


def window(start=0.0, seconds=20.0):
    """Its samples hold their own times, so that the scripted engine knows what it is asked."""
    clock = start + VAD_FRAME_SECONDS * np.arange(round(seconds / VAD_FRAME_SECONDS))
    return Window(
        np.repeat(clock + 1, VAD_FRAME_SAMPLES).astype(np.float32),
        clock,
        1.0 * ~((clock % 2 < 0.1) | (abs(clock - 34) < 0.2)),
    )


class Scripted:
    tokenizer, capacity = TOKENIZER, 2

    def __init__(self, script):
        self.script, self.calls = script, 0

    def submit(self, request, urgent=False):
        self.calls += 1
        future = Future()
        future.set_result(self.script(request, request.samples[0] - 1, request.samples[-1] - 1))
        return future


def spoken(start, end):
    return " " + " ".join(WORDS[round(2 * start) : round(2 * end)])


FAULTS = {
    "loop": lambda seconds: decoded(" and so on" * 20, seconds, looped=True),
    "low score": lambda seconds: decoded(
        " some wild guess at what might have been said in all this time", seconds, chance=0.2
    ),
    "speech without words": lambda seconds: decoded(spoken(0, 8), seconds, reach=0.4),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_flawed_window_is_heard_again_in_halves(fault):
    engine = Scripted(lambda _, a, b: FAULTS[fault](b - a) if b - a > 15 else decoded(spoken(a, b), b - a))
    assert (
        error_rate(spoken(0, 20), join(word.text for word in FallbackDecoder(engine).decode(window(), "en").words)) == 0
    )


def test_a_sound_window_is_decoded_once():
    engine = Scripted(lambda _, a, b: decoded(spoken(a, b), b - a))
    assert len(FallbackDecoder(engine).decode(window(), None).words) == 40
    assert engine.calls == 1


def test_a_window_that_loops_however_it_is_decoded_gives_no_words():
    engine = Scripted(lambda _, a, b: decoded(" thank you" * 30, b - a, looped=True))
    assert FallbackDecoder(engine).decode(window(), "en").words == []


def test_an_echo_of_the_glossary_is_decoded_without_it():
    def script(request, a, b):
        return decoded((" Dijkstra, Kruskal, Prim," if request.prompt else "") + spoken(a, b), b - a)

    words = FallbackDecoder(Scripted(script), ("Dijkstra", "Kruskal", "Prim", "Tarjan")).decode(window(), "en").words
    assert [word.text for word in words] == WORDS[:40]


def run(script, count):
    with ThreadPoolExecutor(2) as pool:
        return list(recognize(FallbackDecoder(Scripted(script)), [window(20 * n) for n in range(count)], None, pool))


def test_an_unsure_first_window_takes_the_language_of_the_rest():
    def script(request, a, b):
        language = request.language or ("cy" if a < 10 else "en")
        return decoded(spoken(0, b - a), b - a, language, sure=0.55 if a < 10 else 0.99)

    assert [passage.language for passage in run(script, 4)] == ["en"] * 4


def test_a_second_language_that_starts_inside_a_window_is_transcribed_from_there():
    def script(request, a, b):
        language = request.language or ("zh" if (a + b) / 2 > 34 else "en")
        chinese = "我们今天要讲的是怎样用很少的资料训练出一个又快又好的模型然后再看看它到底学会了哪些东西"
        return decoded(chinese[: round(2 * (b - a))] if language == "zh" else spoken(0, b - a), b - a, language)

    passages = run(script, 3)
    first = next(word for passage in passages for word in passage.words if not word.text.isascii())
    assert first.start == pytest.approx(34, abs=1)
    assert main_language(passages) == "en"
    assert to_sentences(passages)[-1].text.endswith("。")


def test_english_inside_mandarin_is_one_word_and_the_script_is_one():
    result = decoded("我們用Transformer來訓練模型,對嗎?", 8, "zh")
    words = decoded_words(result, window(100), TOKENIZER)
    assert [word.text for word in words] == ["我们", "用", "Transformer", "来", "训练", "模型，", "对", "吗？"]
    assert all(100 <= a.start < a.end <= b.end <= 108 and 0.5 < a.confidence <= 1 for a, b in itertools.pairwise(words))


def test_the_recordings_language_need_not_be_among_a_windows_likeliest():
    def script(request, a, b):
        odd = 19 < a < 39
        heard = decoded(spoken(0, b - a), b - a, request.language or ("cy" if odd else "en"))
        return replace(heard, languages={"cy": 0.4, "ga": 0.3, "la": 0.2, "mi": 0.05}) if odd else heard

    assert [passage.language for passage in run(script, 4)] == ["en"] * 4
