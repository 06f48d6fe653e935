"""A text file as people really save it."""

import re
import unicodedata
from pathlib import Path

from asr.transcript import InputError

MAX_BYTES = 500_000_000
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 gb18030 big5 cp932 cp949 cp1250 cp1251 cp1252"
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def read_text(path: Path) -> str:
    """A text file in any of the encodings that people save."""
    import chardet

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 10**6} MB for text")
    data = path.read_bytes()
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS.split())["encoding"]
    if encoding is None:
        raise InputError("not text in a known encoding; save it as UTF-8")
    return unicodedata.normalize(
        "NFC", _INVISIBLE.sub("", re.sub("\r\n?", "\n", data.decode(encoding).replace("\xa0", " ")))
    )
