"""Decoding fallbacks and language smoothing. A scripted engine supplies the faults, which no clean clip provokes."""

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


def decoded(text, seconds, language="en", token_prob=0.9, looped=False, covered_share=1.0, language_prob=0.99):
    """Decoder output whose tokens are spread evenly over the first `covered_share` of the window."""
    tokens = TOKENIZER.encode(text)
    edges = np.linspace(0, seconds * covered_share, len(tokens) + 1)
    languages = {language: language_prob, "en" if language != "en" else "zh": 1 - language_prob}
    return Decoded(tokens, np.full(len(tokens), token_prob), edges, language, languages, 0.0, looped)


def window(start=0.0, seconds=20.0):
    """A window whose samples are their times plus 1, so that the scripted engine can tell which part it is given.

    It has a short pause every 2 s, and a longer one at 34 s.
    """
    clock = start + VAD_FRAME_SECONDS * np.arange(round(seconds / VAD_FRAME_SECONDS))
    return Window(
        np.repeat(clock + 1, VAD_FRAME_SAMPLES).astype(np.float32),
        clock,
        1.0 * ~((clock % 2 < 0.1) | (abs(clock - 34) < 0.2)),
    )


class ScriptedEngine:
    """An engine that answers each request with `script(request, start, end)`, given the times of its samples."""

    tokenizer = TOKENIZER
    capacity = 2

    def __init__(self, script):
        self.script = script
        self.calls = 0

    def submit(self, request, urgent=False):
        self.calls += 1
        future = Future()
        future.set_result(self.script(request, request.samples[0] - 1, request.samples[-1] - 1))
        return future


def reference(start, end):
    """The reference text between two times, at two words a second."""
    return " " + " ".join(WORDS[round(2 * start) : round(2 * end)])


FAULTS = {
    "loop": lambda seconds: decoded(" and so on" * 20, seconds, looped=True),
    "low score": lambda seconds: decoded(
        " some wild guess at what might have been said in all this time", seconds, token_prob=0.2
    ),
    "speech without words": lambda seconds: decoded(reference(0, 8), seconds, covered_share=0.4),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_suspect_window_is_decoded_again_in_halves(fault):
    engine = ScriptedEngine(lambda _, a, b: FAULTS[fault](b - a) if b - a > 15 else decoded(reference(a, b), b - a))
    words = FallbackDecoder(engine).decode(window(), "en").words
    assert error_rate(reference(0, 20), join(word.text for word in words)) == 0


def test_a_window_that_passes_the_checks_is_decoded_once():
    engine = ScriptedEngine(lambda _, a, b: decoded(reference(a, b), b - a))
    assert len(FallbackDecoder(engine).decode(window(), None).words) == 40
    assert engine.calls == 1


def test_a_window_that_loops_however_it_is_decoded_gives_no_words():
    engine = ScriptedEngine(lambda _, a, b: decoded(" thank you" * 30, b - a, looped=True))
    assert FallbackDecoder(engine).decode(window(), "en").words == []


def test_an_echo_of_the_glossary_is_decoded_without_it():
    def script(request, a, b):
        return decoded((" Dijkstra, Kruskal, Prim," if request.prompt else "") + reference(a, b), b - a)

    words = (
        FallbackDecoder(ScriptedEngine(script), ("Dijkstra", "Kruskal", "Prim", "Tarjan")).decode(window(), "en").words
    )
    assert [word.text for word in words] == WORDS[:40]


def recognize_windows(script, count):
    with ThreadPoolExecutor(2) as pool:
        return list(
            recognize(FallbackDecoder(ScriptedEngine(script)), [window(20 * n) for n in range(count)], None, pool)
        )


def test_a_first_window_of_uncertain_language_takes_the_language_of_the_rest():
    def script(request, a, b):
        language = request.language or ("cy" if a < 10 else "en")
        return decoded(reference(0, b - a), b - a, language, language_prob=0.55 if a < 10 else 0.99)

    assert [transcript.language for transcript in recognize_windows(script, 4)] == ["en"] * 4


def test_a_second_language_that_starts_inside_a_window_is_transcribed_from_there():
    def script(request, a, b):
        language = request.language or ("zh" if (a + b) / 2 > 34 else "en")
        chinese = "我们今天要讲的是怎样用很少的资料训练出一个又快又好的模型然后再看看它到底学会了哪些东西"
        return decoded(chinese[: round(2 * (b - a))] if language == "zh" else reference(0, b - a), b - a, language)

    transcripts = recognize_windows(script, 3)
    first = next(word for transcript in transcripts for word in transcript.words if not word.text.isascii())
    assert first.start == pytest.approx(34, abs=1)
    assert main_language(transcripts) == "en"
    assert to_sentences(transcripts)[-1].text.endswith("。")


def test_english_inside_mandarin_is_one_word_and_the_script_becomes_simplified():
    result = decoded("我們用Transformer來訓練模型,對嗎?", 8, "zh")
    words = decoded_words(result, window(100), TOKENIZER)
    assert [word.text for word in words] == ["我们", "用", "Transformer", "来", "训练", "模型，", "对", "吗？"]
    assert all(100 <= a.start < a.end <= b.end <= 108 and 0.5 < a.confidence <= 1 for a, b in itertools.pairwise(words))


def test_the_recordings_language_need_not_be_among_a_windows_likeliest():
    def script(request, a, b):
        is_second_window = 19 < a < 39
        result = decoded(reference(0, b - a), b - a, request.language or ("cy" if is_second_window else "en"))
        return (
            replace(result, language_probs={"cy": 0.4, "ga": 0.3, "la": 0.2, "mi": 0.05})
            if is_second_window
            else result
        )

    assert [transcript.language for transcript in recognize_windows(script, 4)] == ["en"] * 4
