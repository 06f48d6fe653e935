"""Reading a text file whose encoding is unknown, and which may be damaged."""

import re
import unicodedata
from pathlib import Path

from asr.errors import InputError

MAX_TEXT_BYTES = 500_000_000
REPLACEMENT_CHARACTER = "\ufffd"  # replaces bytes that can't be decoded
_TYPICAL_UTF8_BYTES = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80")  # a Western accent, quote or dash; rare by chance
# Terminal colour codes, control characters, soft hyphens, zero-width spaces, direction marks and byte order marks.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def check_text_size(path: Path) -> None:
    """Raise `InputError` if the file is too large to read as text."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"larger than the limit of {MAX_TEXT_BYTES // 10**6} MB for text")


def _is_damaged_utf8(data: bytes) -> bool:
    """Whether the data is UTF-8 with a few invalid bytes, a single one of which would make chardet rule out UTF-8.

    When text in another encoding is decoded as UTF-8, most of its non-ASCII bytes are invalid.
    """
    text = data.decode(errors="replace")
    invalid_count = text.count(REPLACEMENT_CHARACTER)
    if not invalid_count:
        return False
    valid_non_ascii_count = len(text) - len(text.encode("ascii", "ignore")) - invalid_count
    return valid_non_ascii_count + len(_TYPICAL_UTF8_BYTES.findall(data)) * 2 >= 2 * invalid_count


def decode_text(data: bytes) -> str:
    """Detect the encoding and decode the text, normalizing it to NFC and LF line ends without invisible characters."""
    import chardet

    if _is_damaged_utf8(data):
        encoding: str | None = "utf-8"
    else:
        # DOS and old Mac encodings are left out, because chardet mistakes other text for them.
        eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
        encoding = chardet.detect(data, encoding_era=eras, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError("not text in a known encoding; save it as UTF-8")
    text = data.decode(encoding, "replace").replace("\xa0", " ")
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", re.sub("\r\n?", "\n", text)))


def read_text(path: Path) -> str:
    """Read a text file in any encoding, normalized as by `decode_text`."""
    check_text_size(path)
    return decode_text(path.read_bytes())
