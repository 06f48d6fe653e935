"""Facts about single words: their tokens, their lemma and how common they are."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from asr.text import HAN, jieba, to_script, token_spans

FILLERS = frozenset(
    """uh um uhm er erm ah aah eh hm hmm mm mmm mm-hmm uh-huh huh oh yeah yep okay ok 'kay alright 嗯 呃 啊
    哦 喔 欸 诶 哎 唉 呀 哈 呵""".split()
)
VAGUE = frozenset(  # open-class words that speech uses for no subject in particular
    """thing things stuff something anything everything nothing somebody someone anybody everybody kind kinds
    sort sorts lot lots bunch couple guy guys cannot gonna wanna gotta cetera blah whatever particular
    same other such different
    various certain 东西 事情 这样 这样子 那样 这边 那边 这里 那里 时候 大家 这个 那个 这些 那些 这种 什么
    其实 比如说 举例来说 接下来 就是 然后 所以 可能 觉得 知道 一下 一些 一点 有点 刚才 今天 现在 里面
    什么样 怎么 怎么样 非常 真的 还是 叫做 地方 是不是 如果说 就是说 譬如说 基本上 看起来 样子 的话 出来
    起来 看到 得到 用到 做到 没有 可以 需要 应该 进行 而已 办法 例子""".split()
)
COMMON = 5.6  # Zipf frequency from which a word of a language without a tagger counts as a function word
_CLITIC = re.compile(r"(?i)(?:n['’]t|['’](?:s|re|ve|ll|d|m))$")
_DETACHED_CLITIC = re.compile(r"(?i)['’](?:s|re|ve|ll|d|m)\b")


def split(chunk: str) -> Iterator[tuple[int, int]]:
    """The tokens of text without spaces. As in treebanks, the "n't" and "'s" of English are tokens of their own."""
    lead = clitic.end() if (clitic := _DETACHED_CLITIC.match(chunk)) else 0
    if lead:
        yield 0, lead
    for a, b in token_spans(chunk[lead:]):
        if (clitic := _CLITIC.search(chunk, lead + a, lead + b)) and clitic.start() > lead + a:
            yield lead + a, clitic.start()
            a = clitic.start() - lead
        yield lead + a, lead + b


def fold(token: str) -> str:
    """One spelling for a token's cases, widths and scripts."""
    return (
        token.lower() if token.isascii() else to_script(unicodedata.normalize("NFKC", token).lower().replace("’", "'"))
    )


def lemma(folded: str, language: str) -> str:
    """What all of a word's inflections share."""
    if len(folded) < 3 or HAN.match(folded) or not folded[-1].isalpha():
        return folded
    import simplemma

    head, hyphen, last = folded.rpartition("-")
    try:
        base = simplemma.lemmatize(last, language).lower()
    except ValueError:  # a language that it lacks
        return folded
    if language == "en" and base == last and re.search(r"..[^sui]s$", last) and not simplemma.is_known(last, "en"):
        base = last[:-1]  # the plural of a technical word
    return head + hyphen + base


@cache
def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language) if language in wordfreq.available_languages() else {}


def zipf(folded: str, language: str) -> float:
    """log10 of a word's uses in a billion words of general speech and writing; 1 for the rarest."""
    table = _frequencies("zh" if HAN.match(folded) and language != "ja" else language)
    parts = [folded] if folded in table else folded.split("-")
    return max(1.0, 9 + math.log10(min(table.get(part, 1e-9) for part in parts)) - (len(parts) - 1))


@cache
def dictionary_tags() -> dict[str, str]:
    """The part of speech that jieba's dictionary gives each Chinese word."""
    with jieba().get_dict_file() as file:
        fields = file.read().decode().split()
    return dict(zip(fields[::3], fields[2::3]))
