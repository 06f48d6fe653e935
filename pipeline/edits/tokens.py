"""The units in which edits are found and placed: words, single Han characters and punctuation marks.

They don't depend on how Chinese is cut into words, which differs from one transcript to another.
"""

import re
from functools import lru_cache

from asr.language import to_script
from asr.language.unicode import COMBINING_RANGE, HAN_RANGE, KANA_RANGE

EDIT_TOKEN = re.compile(rf"(?:[^\W{HAN_RANGE}{KANA_RANGE}]|[{COMBINING_RANGE}])+|\S")


@lru_cache(maxsize=1 << 15)
def _key(token: str) -> str:
    return to_script(token).casefold()


def keys(text: str) -> list[str]:
    """The tokens without case or script, as two transcripts are compared."""
    return list(map(_key, EDIT_TOKEN.findall(text)))
