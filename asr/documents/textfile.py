"""A text file as people really save it."""

import re
import unicodedata
from pathlib import Path

from asr.errors import InputError

MAX_TEXT_BYTES = 500_000_000
REPLACEMENT_CHARACTER = "\ufffd"  # stands for bytes that are no character
_SURELY_UTF8 = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80")  # a Western accent, quote or dash: rare by chance
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def check_text_size(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"larger than the limit of {MAX_TEXT_BYTES // 10**6} MB for text")


def _is_damaged_utf8(data: bytes) -> bool:
    """chardet rules out UTF-8 for one stray byte. In other encodings, most bytes past ASCII are faults as UTF-8."""
    text = data.decode(errors="replace")
    faults = text.count(REPLACEMENT_CHARACTER)
    if not faults:
        return False
    sound = len(text) - len(text.encode("ascii", "ignore")) - faults
    return sound + len(_SURELY_UTF8.findall(data)) * 2 >= 2 * faults


def decode_text(data: bytes) -> str:
    """Text in any encoding, with plain line ends and without invisible characters."""
    import chardet

    usual = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO  # DOS's and old Macs' mislead it
    found = (
        "utf-8"
        if _is_damaged_utf8(data)
        else chardet.detect(data, encoding_era=usual, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    )
    if found is None:
        raise InputError("not text in a known encoding; save it as UTF-8")
    text = data.decode(found, "replace").replace("\xa0", " ")
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", re.sub("\r\n?", "\n", text)))


def read_text(path: Path) -> str:
    check_text_size(path)
    return decode_text(path.read_bytes())
