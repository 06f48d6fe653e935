"""Written Chinese, in Simplified or Traditional script. Its dictionaries load on first use."""

import re
import warnings
from functools import cache, lru_cache
from typing import Any

from asr.language.base import SpeechMarkers, Writing
from asr.language.unicode import HAN, HAN_RANGE, KANA_RANGE

SIMPLIFIED, TRADITIONAL = "simplified", "traditional"
MIN_TRADITIONAL_SHARE = 1 / 50  # of the characters of Traditional text; low, since the scripts share most characters
_KANA = re.compile(f"[{KANA_RANGE}]")
_TO_FULL_WIDTH = str.maketrans(",.?!;: ﹑", "，。？！；：，，")
# Punctuation beside a Han character, or a space between two, that `_TO_FULL_WIDTH` should replace.
_HALF_WIDTH_MARK = re.compile(rf"(?<=[{HAN_RANGE}])(?:[,?!;:]|\.(?!\.)| (?=[{HAN_RANGE}]))|[,?!](?=[{HAN_RANGE}])|﹑")
# Endings that need what follows, such as prepositions and classifiers, so that a pause after them is a hesitation.
_TAKES_NO_COMMA = re.compile("(?:[把跟和与让到些]|(?<![现存])在|(?<![有作应使])用|[一这那几]个|叫做?|变成|透过|通过)$")
_DIGITS = dict(zip("零〇一二两兩三四五六七八九", (0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9)))
_POWERS_OF_TEN = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = re.compile(f"[{''.join(_DIGITS | _POWERS_OF_TEN)}]+")
_TRANSLATIONS = {
    "Chapters": "章节",
    "Key terms": "关键词",
    "Overview": "概要",
    "Summary": "摘要",
    "Transcript": "全文",
    "Play the summary": "播放摘要",
    "Stop": "停止",
    "Length": "长度",
    "Show what was dropped": "显示删去的字",
    "Follow playback": "跟随播放",
    "{0} of {1}, saves {2}": "{0}，全长 {1}，节省 {2}",
    "{0} of {1} words": "{0} 字，全文 {1} 字",
    "Lectures": "课程目录",
    "Courses": "课程",
    "Other courses": "其他课程",
    "Glossary": "词汇表",
    "Topics": "主题分布",
    "Search the course": "搜索整个课程",
    "Results: {0}": "{0} 个结果",
    "{0}: mention {1} of {2}": "{0}：第 {1} 次，共 {2} 次",
    "question": "提问",
    "Skip to the transcript": "跳到全文",
    "Bars show importance. Choose a key term to see where it is said.": "柱高表示重要程度。点关键词可看它的位置。",
    "Dotted words may be misheard.": "加虚线的字可能听错。",
    "The recording isn't where it was. Keep it and these notes together.": "找不到录音。请把录音和笔记一起移动。",
    "Each term leads to where it is first explained.": "每个词链接到第一次讲解它的地方。",
}


@cache
def _converter(script: str) -> Any:
    import opencc

    return opencc.OpenCC("t2s" if script == SIMPLIFIED else "s2tw")


@cache
def jieba() -> Any:
    """A jieba tokenizer. It is built in memory: jieba's disk cache is no quicker, and is kept in a shared folder."""
    with warnings.catch_warnings(action="ignore"):
        from jieba import Tokenizer

    tokenizer = Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def _convert(text: str, script: str) -> str:
    """Convert text to a script, unless that would change its length and so invalidate character offsets."""
    converted: str = _converter(script).convert(text)
    return converted if len(converted) == len(text) else text


@lru_cache(maxsize=1 << 16)
def _word_lengths(run: str) -> tuple[int, ...]:
    return tuple(map(len, jieba().cut(_convert(run, SIMPLIFIED))))


def _numeral_value(numeral: str) -> int:
    """The value of a Chinese numeral, written with powers of ten (二十五) or digit by digit (二五)."""
    total = digits = 0
    for character in numeral:
        if character in _POWERS_OF_TEN:
            total += (digits or 1) * _POWERS_OF_TEN[character]
            digits = 0
        else:
            digits = 10 * digits + _DIGITS[character]
    return total + digits


class ChineseWriting(Writing):
    code = "zh"
    characters = HAN
    characters_shared_with = ("ja",)
    dialects = ("yue",)
    embedded_language = "en"
    scripts = (SIMPLIFIED, TRADITIONAL)
    spaces_between_words = False
    has_capitals = False
    typical_sentence_words = 36  # each character counts as a word
    title_joiner = "和"  # the same in both scripts
    # Without it Whisper mixes the two scripts, seldom punctuates, and turns English terms into Chinese.
    whisper_prompt = "好，我们来看一下这个 example，它的 idea 其实很 simple。"
    prompt_excerpts = (whisper_prompt[:18], whisper_prompt[12:30], whisper_prompt[20:38])
    labels = _TRANSLATIONS
    markers = SpeechMarkers(
        openers=frozenset(
            """好 那 那么 所以 但是 但 不过 然后 接下来 而且 因为 比如说 举例来说 假设 如果 其实 现在 今天 我们
            这个 首先 可是""".split()
        ),
        strong_openers=frozenset("好 那 那么 所以 接下来 举例来说 首先".split()),
        closers=frozenset("吗 吧 啦 了 而已 喔 哦".split()),
        unfinished=frozenset(
            """说 是 就是 把 在 跟 和 与 或 或者 对 从 被 一个 这个 所以 因为 但是 如果 那 好 话 时候 以后 之后
            而且 然后 叫做""".split()
        ),
        question="请问|为什么|吗",
        speaker_role="老[师師]|[学學]生",
        sound="音[乐樂]|掌[声聲]|笑[声聲]",
    )

    def to_script(self, text: str, script: str | None = None) -> str:
        if script == TRADITIONAL and _KANA.search(text):  # Japanese, whose kanji must not be converted
            return text
        return _convert(text, script or SIMPLIFIED)

    def script_of_tag(self, tag: str) -> str | None:
        return TRADITIONAL if re.fullmatch(r"(?i)zh[-_](hant([-_]\w+)?|tw|hk|mo)", tag) else SIMPLIFIED

    def tag_of_text(self, sample: str) -> str | None:
        changed = sum(a != b for a, b in zip(sample, self.to_script(sample)))
        return "zh-Hant" if changed > MIN_TRADITIONAL_SHARE * len(sample) else "zh-Hans"

    def script_variants(self, characters: set[str]) -> dict[str, str]:
        used = set(filter(HAN.match, characters))
        forms = used | {self.to_script(self.to_script(character), TRADITIONAL) for character in used}
        return {form: simplified for form in sorted(forms) if (simplified := self.to_script(form)) != form}

    def word_lengths(self, run: str) -> tuple[int, ...]:
        return _word_lengths(run)

    def normalize_recognized(self, text: str) -> str:
        return _HALF_WIDTH_MARK.sub(lambda mark: mark.group().translate(_TO_FULL_WIDTH), self.to_script(text))

    def comma_after(self, word: str) -> str:
        return "" if _TAKES_NO_COMMA.search(word) else "，"

    def final_mark(self, last_word: str) -> str:
        return "？" if last_word.endswith("吗") else "。"

    def romanized(self, text: str) -> str:
        from pypinyin import lazy_pinyin

        return " ".join(lazy_pinyin(text))

    def numerals_as_digits(self, name: str) -> str:
        """第五講 becomes 第5講, and so sorts before 第十講."""
        return _NUMERAL.sub(lambda numeral: str(_numeral_value(numeral.group())), name)
