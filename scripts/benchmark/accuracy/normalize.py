"""Text normalization for error rates, so that a choice of spelling, script or number format is not an error."""

import re

from whisper.normalizers import EnglishTextNormalizer

from asr.language import to_script
from summarize.retrieval.matching import plain_units

_DIGITS = str.maketrans("零〇一二两三四五六七八九", "001223456789")
_PLACE_VALUES = {"十": 10, "百": 100, "千": 1000}  # 万 and 亿 stay, since they are written after digits too: 80万
_NUMERAL = re.compile("[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千]*")
_normalize_english = EnglishTextNormalizer()


def _as_digits(numeral: re.Match[str]) -> str:
    text = numeral[0].translate(_DIGITS)
    if text.isdecimal():  # read digit by digit, as years are
        return text
    terms = re.findall(r"(?=.)(\d*)(\D?)", text)
    return str(sum(int(digits or 1) * _PLACE_VALUES.get(place, 1) for digits, place in terms))


def normalized_units(text: str, chinese: bool) -> list[str]:
    """Words and Han characters, after openai-whisper's English normalizer or with Chinese numbers as digits."""
    if not chinese:
        return plain_units(_normalize_english(text))
    text = _NUMERAL.sub(_as_digits, to_script(text))
    return plain_units(re.sub(r"百分之(?=\d)|(?<=\d)点(?=\d)", " ", text))  # dropped, as "%" and "." are
