"""Ranges of characters, as parts of a regular expression's character class."""

import re

HAN_RANGE = "\u3400-\u9fff"
KANA_RANGE = "\u3040-\u30ff"
# Accents and vowel signs. They belong to a word, though \w doesn't match them.
COMBINING_RANGE = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0eff\u102b-\u103e"
HAN = re.compile(f"[{HAN_RANGE}]")
# A character written with no space on either side: Han, kana, CJK punctuation, or a full-width form.
UNSPACED = re.compile(f"[{HAN_RANGE}{KANA_RANGE}\u3000-\u303f\uff01-\uff65]")
