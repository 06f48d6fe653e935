"""Turning a decoded window's tokens into words with times and confidences."""

import codecs
import math
from typing import NamedTuple

import numpy as np

from asr.audio.frames import Window
from asr.language import writing_in
from asr.text import word_spans
from asr.transcript import Word
from asr.whisper.checkpoint.assets import Tokenizer
from asr.whisper.decode import Decoded

CALIBRATION = (0.59, 0.81)  # slope and offset on the log odds, from scripts/fit/confidence.py


class _AlignedText(NamedTuple):
    """Decoded text, with the range of tokens that each character came from. Its UTF-8 bytes may span several."""

    text: str
    first_tokens: list[int]  # for each character, the index of its first token
    end_tokens: list[int]  # for each character, the index after its last token


def _detokenize(tokens: list[int], tokenizer: Tokenizer) -> _AlignedText:
    utf8_decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    text = ""
    first_tokens, end_tokens = [], []
    first_token = 0  # of the next character
    for i, token_bytes in enumerate(tokenizer.encoding.decode_tokens_bytes(tokens)):
        for character in utf8_decoder.decode(token_bytes):
            text += character
            first_tokens.append(first_token)
            end_tokens.append(i + 1)
            first_token = i
        if not utf8_decoder.getstate()[0]:  # no bytes of an unfinished character are buffered
            first_token = i + 1
    return _AlignedText(text, first_tokens, end_tokens)


def confidence(probs: np.ndarray) -> float:
    """The probability that a word is right: its tokens' joint probability, calibrated."""
    joint = min(max(float(probs.prod()), 1e-3), 1 - 1e-3)
    slope, offset = CALIBRATION
    return 1 / (1 + math.exp(-slope * math.log(joint / (1 - joint)) - offset))


def decoded_words(decoded: Decoded, window: Window, tokenizer: Tokenizer) -> list[Word]:
    """The window's words, with their times in the recording. Punctuation affects neither times nor confidence."""
    text, first_tokens, end_tokens = _detokenize(decoded.tokens, tokenizer)
    text = writing_in(text, decoded.language).normalize_recognized(text)
    words: list[Word] = []
    for a, b in word_spans(text):
        if not (letters := [i for i in range(a, b) if text[i].isalnum()]):
            if words:  # punctuation that stands alone joins the word before
                words[-1] = words[-1]._replace(text=words[-1].text + text[a:b])
            continue
        first, end = first_tokens[letters[0]], end_tokens[letters[-1]]
        word_confidence = round(confidence(decoded.probs[first:end]), 3)
        words.append(Word(text[a:b], *window.span(decoded.edges[first], decoded.edges[end]), word_confidence))
    return words
