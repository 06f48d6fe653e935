"""The tokens in which edits are diffed and located: words, single Han or kana characters, and punctuation marks.

They don't depend on Chinese word segmentation, which differs from one transcript to another.
"""

import re
from functools import lru_cache

from asr.language import to_script
from asr.language.unicode import COMBINING_RANGE, HAN_RANGE, KANA_RANGE

EDIT_TOKEN = re.compile(rf"(?:[^\W{HAN_RANGE}{KANA_RANGE}]|[{COMBINING_RANGE}])+|\S")


@lru_cache(maxsize=1 << 15)
def _normalize_token(token: str) -> str:
    return to_script(token).casefold()


def normalized_tokens(text: str) -> list[str]:
    """The text's tokens, case-folded and in simplified script, for comparing two transcripts."""
    return list(map(_normalize_token, EDIT_TOKEN.findall(text)))
