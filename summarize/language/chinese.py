"""Mandarin Chinese. Words reach these rules in Simplified script."""

import re
from functools import cache
from itertools import pairwise

import numpy as np

from asr.language import writing_for
from asr.language.chinese import jieba
from summarize.language.base import CLAUSE_ENDS, Language, ParsedSpan, TermRole, WordLists

MIN_CLAUSE_CHARACTERS = 5  # a shorter clause can't stand alone
_CHINESE_WORDS = WordLists(
    fillers=frozenset("嗯 呃 啊 哦 喔 欸 诶 哎 唉 呀 哈 呵".split()),
    stop_words="什么是|是什么|什么叫做?|为什么|什么|怎么样?|怎样|如何|哪些|意思|请问|[的吗呢了吧]",
    discourse_openers=frozenset("好 那 那么 所以 然后 其实 好的".split()),
    plain_openers=frozenset("那么 所以 然后 其实".split()),
    title_connectors=frozenset("的 和 与 跟 及 中 之".split()),
    anaphors=frozenset("他 她 它 他们 它们 这 这个 这些 这样 这种 这里 这边 那个 那些 那样 同样 另外 也 刚才".split()),
    vague=frozenset(
        """东西 事情 这样 这样子 那样 这边 那边 这里 那里 时候 大家 这个 那个 这些 那些 这种 什么
        其实 比如说 举例来说 接下来 就是 然后 所以 可能 觉得 知道 一下 一些 一点 有点 刚才 今天 现在 里面
        什么样 怎么 怎么样 非常 真的 还是 叫做 地方 是不是 如果说 就是说 譬如说 基本上 看起来 样子 的话 出来
        起来 看到 得到 用到 做到 没有 可以 需要 应该 进行 而已 办法 例子""".split()
    ),
    naming=frozenset("叫做 叫作 叫 称为 称之为 所谓 定义".split()),
    logistics="作业|期中考|期末考|小考|助教|下课|点名|截止|麦克风|听得到|休息一下|休息.分钟|有没有问题|谢谢大家|大家好",
    question="吗|呢|什么|什麼|怎[么麼]|哪|[谁誰]|多少|(?P<verb>.)[不没沒](?P=verb)",
    asides=frozenset([("好",), ("对",)]),
    tag_questions=frozenset("对不对 对吧 是吧 好不好 你知道吗".split()),
    doubled=frozenset("不没试看想说等"),
    clause_openers=frozenset("那 所以 然后 但是 因为 如果 而且".split()),
    negation="(?!非常|不过|不管|不论|无论|不但|不仅|未来|不然).?[不没无未别非]",
    conditions=frozenset("如果 假如 要是 除非 比".split()),
    article_numerals=frozenset(["一", "一个"]),
)
_MERGED_SOUNDS = (("zh", "z"), ("ch", "c"), ("sh", "s"), ("ng", "n"))  # many speakers don't tell these apart
# Discourse markers and adverbs that can usually be deleted on their own; `_is_spare` has the exceptions.
_SPARE_WORDS = frozenset(
    """那 那么 那个 其实 就是 呢 啦 嘛 吧 然后 而且 非常 真的 当然 基本上 到底 究竟 实际上 事实上 刚才 今天
    现在 这边 接下来 所谓 所以 总之 另外 同时 已经 一下 完全 特别 直接 稍微 比如说 举例来说 老实说 说实话
    反正 的确 确实 也就是说""".split()
)
_DEMONSTRATIVES = frozenset("那 那么 那个 另外".split())  # needed before a noun
_SPARE_ONLY_AT_CLAUSE_START = _DEMONSTRATIVES | frozenset("所以 然后 而且 就是 现在 今天 这边 同时 刚才".split())
# A clause that opens with a subordinator, such as "if" or "because", or whose last word calls for a continuation.
_NEEDS_NEXT_CLAUSE = re.compile(
    r"^(?:那|所以|但是?|而)?.{0,3}(?:如果|假设|假如|要是|因为|由于|虽然|尽管|只要|只有|除了|为了|不管|无论|就算|即使|不但|不仅|既然|当(?!然)|不是|根据|对于|通过|透过)"
    r"|(?:的话|的时候|以后|之后|之前|以前|说|是|叫做?|的|把|在|跟|和|与|用|让|会|要|有|个|来|去|觉得|认为|发现|知道|可以|里面|中|上|时|呢)$"
)
# The start of a clause that doesn't depend on the one before: a connective, or a subject of its own.
_OPENS_INDEPENDENT_CLAUSE = re.compile(
    "那|所以|但是|不过|可是|然后|而且|因为|如果|假设|其实|接下来|比如|举例|(?:我们|你)(?!.{0,2}[就也才])|这个?(?:就?是)"
)


@cache
def _dictionary_tags() -> dict[str, str]:
    """The part of speech that jieba's dictionary gives each word, in the ICTCLAS tag set."""
    with jieba().get_dict_file() as file:
        fields = file.read().decode().split()
    return dict(zip(fields[::3], fields[2::3]))


def _is_spare(span: ParsedSpan, i: int, negation: re.Pattern[str]) -> bool:
    """Whether word i adds nothing in its context, and so can be deleted on its own."""
    word = span.words[i]
    following = "".join(span.words[i + 1 : i + 2])
    previous = "".join(span.words[max(0, i - 1) : i])
    if word not in _SPARE_WORDS or (following in ("的", "地", "是") and word not in ("其实", "当然", "那", "所以")):
        return False
    if word in _SPARE_ONLY_AT_CLAUSE_START:
        opens_clause = i == 0 or bool(span.marks_before[i]) or _is_spare(span, i - 1, negation)
        next_tag = span.tags[min(i + 1, len(span.tags) - 1)]
        modifies_nothing = next_tag in ("PRON", "ADV", "ADP", "SCONJ") or following in _SPARE_WORDS
        return opens_clause and (word not in _DEMONSTRATIVES or modifies_nothing)
    follows_degree_adverb = word in ("完全", "特别", "直接") and previous in ("很", "更", "最")
    return not negation.match(previous) and not follows_degree_adverb


class Chinese(Language):
    writing = writing_for("zh")
    words = _CHINESE_WORDS
    has_shipped_grammar = True
    max_content_zipf = 6.0
    min_content_characters = 1
    min_sentence_words = 8
    english_words_per_word = 0.6  # each character counts as a word
    compresses_by_clause = True
    echoes_clause_ends = True

    def lemma(self, word: str, code: str) -> str:
        return word

    def phonetic_code(self, unit: str) -> str | None:
        """A character's pinyin, without its tone."""
        from pypinyin import lazy_pinyin

        syllable: str = lazy_pinyin(unit)[0]
        for distinct, merged in _MERGED_SOUNDS:
            syllable = syllable.replace(distinct, merged)
        return syllable

    def tagger_features(self, word: str) -> list[str] | None:
        """The word, its dictionary tag, its last and first characters and its length."""
        tag = _dictionary_tags().get(word, "?")
        size = len(word)
        return [f"w{word}", f"d{tag}", f"s{word[-1]}", f"D{tag[0]}", f"l{size}", f"p{word[0]}", f"L{tag}{size}"]

    def term_role(self, word: str) -> TermRole:
        """The role by the word's dictionary tag. Verbs serve as nouns unchanged, so the tagger is a poorer guide."""
        may_be_noun = len(word) > 1 and word[0] not in "这那每某该一两几我你他它" and word[-1] not in "的了到得是在个"
        tag = _dictionary_tags().get(word, "n" if may_be_noun else "")
        if tag[:1] == "n" or tag in ("vn", "an", "j", "g") or (tag in ("v", "l") and len(word) > 1):
            return TermRole.HEAD  # nouns, nominalizations, abbreviations, morphemes, longer verbs and set phrases
        return TermRole.MODIFIER if tag in ("a", "b", "k") or (tag == "ad" and len(word) > 1) else TermRole.NONE

    def spare_words(self, span: ParsedSpan) -> np.ndarray:
        negation = re.compile(self.words.negation)
        return np.array([_is_spare(span, i, negation) for i in range(len(span.words))])

    def tied_clauses(self, span: ParsedSpan) -> np.ndarray:
        """Tie an incomplete clause to the next, and a clause to the one before unless it opens independently."""
        count = len(span.words)
        tied = np.zeros(count, bool)
        starts = [0, *(i for i in range(1, count) if set(span.marks_before[i]) & CLAUSE_ENDS), count]
        for a, b in pairwise(starts):
            if all(word in _SPARE_WORDS for word in span.words[a:b]):
                continue
            clause = "".join(span.words[a:b])
            has_predicate = any(tag in ("VERB", "AUX", "ADJ") for tag in span.tags[a:b])
            incomplete = not has_predicate or len(clause) < MIN_CLAUSE_CHARACTERS or _NEEDS_NEXT_CLAUSE.search(clause)
            if incomplete and b < count:
                tied[b] = True
            if a and (not _OPENS_INDEPENDENT_CLAUSE.match(clause) or (incomplete and b == count)):
                tied[a] = True
        return tied

    def keep_probs(self, model_probs: np.ndarray, significance: np.ndarray) -> np.ndarray:
        """Mix in significance, since whole clauses are kept or deleted, and their value lies mostly in their terms."""
        return 0.35 + 0.3 * model_probs + 0.5 * significance
