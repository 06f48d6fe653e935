"""A decoded window's tokens as timed words."""

import codecs
import math

import numpy as np

from asr.audio.frames import Window
from asr.language import writing_in
from asr.text import word_spans
from asr.transcript import Word
from asr.whisper.checkpoint.assets import Tokenizer
from asr.whisper.decode import Decoded

CALIBRATION = (0.59, 0.81)  # slope and offset on the log odds, from scripts/fit/confidence.py


def _characters(tokens: list[int], tokenizer: Tokenizer) -> tuple[str, list[int], list[int]]:
    """The text, and for each character its first token and the token after its last."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    text, firsts, ends, begun = "", [], [], 0
    for i, piece in enumerate(tokenizer.encoding.decode_tokens_bytes(tokens)):
        for character in decoder.decode(piece):
            text += character
            firsts.append(begun)
            ends.append(i + 1)
            begun = i
        if not decoder.getstate()[0]:
            begun = i + 1
    return text, firsts, ends


def confidence(probs: np.ndarray) -> float:
    """The chance that a word is right: its tokens' joint probability, calibrated."""
    joint = min(max(float(probs.prod()), 1e-3), 1 - 1e-3)
    return 1 / (1 + math.exp(-CALIBRATION[0] * math.log(joint / (1 - joint)) - CALIBRATION[1]))


def decoded_words(decoded: Decoded, window: Window, tokenizer: Tokenizer) -> list[Word]:
    """The window's words, with their times in the recording. Punctuation counts for no time or confidence."""
    text, firsts, ends = _characters(decoded.tokens, tokenizer)
    text = writing_in(text, decoded.language).normalize_recognized(text)
    words: list[Word] = []
    for a, b in word_spans(text):
        if not (letters := [i for i in range(a, b) if text[i].isalnum()]):
            if words:
                words[-1] = words[-1]._replace(text=words[-1].text + text[a:b])
            continue
        first, end = firsts[letters[0]], ends[letters[-1]]
        chance = round(confidence(decoded.probs[first:end]), 3)
        words.append(Word(text[a:b], *window.span(decoded.edges[first], decoded.edges[end]), chance))
    return words
