"""Identifying the language of written text."""

import re
from functools import cache

from asr.language.unicode import HAN_RANGE, KANA_RANGE
from asr.text import units

_SCRIPT_RANGES = {
    "ja": KANA_RANGE,
    "ko": "\uac00-\ud7af",
    "th": "\u0e00-\u0e7f",
    "ar": "\u0600-\u06ff",
    "he": "\u0590-\u05ff",
    "el": "\u0370-\u03ff",
    "hi": "\u0900-\u097f",
}
_LANGUAGES_KNOWN_BY_VOCABULARY = "en de es fr it nl pt sv da pl cs tr id vi fi ru uk".split()
_ENGLISH_FUNCTION_WORDS = frozenset({"the", "and", "of", "that", "you", "this", "with", "it", "are"})
_SCRIPT_SHARE_THRESHOLD = 0.2  # characters of a script per word; with more, the text is in that script's language
_ENGLISH_SHARE_THRESHOLD = 0.06  # text is English if at least this share of its words are those function words
_ENGLISH_BONUS_WORDS = 2  # added to English's count of common words, so that it wins when the evidence is weak


def guess_language(text: str) -> str:
    """Guess the language code of written text, from its script or else from its common words."""
    sample = "".join(text[i : i + 500] for i in range(0, len(text), max(500, len(text) // 20)))  # about 20 excerpts
    words = units(sample)
    for code, characters in (*_SCRIPT_RANGES.items(), ("zh", HAN_RANGE)):  # Han last, since Japanese uses it too
        if len(re.findall(f"[{characters}]", sample)) > _SCRIPT_SHARE_THRESHOLD * len(words):
            return code
    if sum(word in _ENGLISH_FUNCTION_WORDS for word in words) >= _ENGLISH_SHARE_THRESHOLD * len(words):
        return "en"
    return max(
        _LANGUAGES_KNOWN_BY_VOCABULARY,
        key=lambda code: len(_common_words(code).intersection(words)) + _ENGLISH_BONUS_WORDS * (code == "en"),
    )


@cache
def _common_words(language: str) -> frozenset[str]:
    import wordfreq

    return frozenset(wordfreq.top_n_list(language, 1000, "small"))
