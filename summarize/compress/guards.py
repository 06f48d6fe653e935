"""Which deletions leave a sentence that means what it did.

Whole subtrees are deleted, and in a projective tree each lies within one gap between kept words. So every rule here
is a rule about one gap, and the search for equation 1 stays exact.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from summarize.compress.spans import CLAUSE_ENDS, COMMAS, ParsedSpan
from summarize.language.treebank import lineage

NEGATION = re.compile(
    r"(?:no|not|n't|never|none|nobody|nothing|nowhere|neither|nor|cannot|without|hardly|barely|scarcely|rarely|seldom"
    r"|few|only|almost|nearly|unless|except|less|least|non-.*)$|(?!非常|不过|不管|不论|无论|不但|不仅|未来|不然).?[不没无未别非]"
)
_NEEDED = frozenset("nsubj csubj obj iobj cop aux expl fixed case mark xcomp ccomp det cc nummod clf goeswith".split())
_CLAUSES = frozenset(["root", "conj", "parataxis", "advcl", "acl", "ccomp", "csubj"])
CONDITIONS = frozenset("if unless until whether than 如果 假如 要是 除非 比".split())
_PAIRING = frozenset(["between", "both", "either", "neither"])
_REPORTING = frozenset("think guess mean believe suppose say says said added adds told explained know".split())
_ZH_SPARE = frozenset(
    """那 那么 那个 其实 就是 呢 啦 嘛 吧 然后 而且 非常 真的 当然 基本上 到底 究竟 实际上 事实上 刚才 今天
    现在 这边 接下来 所谓 所以 总之 另外 同时 已经 一下 完全 特别 直接 稍微 比如说 举例来说 老实说 说实话
    反正 的确 确实 也就是说""".split()
)
_ZH_LEADS_ON = re.compile(
    r"^(?:那|所以|但是?|而)?.{0,3}(?:如果|假设|假如|要是|因为|由于|虽然|尽管|只要|只有|除了|为了|不管|无论|就算|即使|不但|不仅|既然|当(?!然)|不是|根据|对于|通过|透过)"
    r"|(?:的话|的时候|以后|之后|之前|以前|说|是|叫做?|的|把|在|跟|和|与|用|让|会|要|有|个|来|去|觉得|认为|发现|知道|可以|里面|中|上|时|呢)$"
)
_ZH_STARTS_AFRESH = re.compile(
    "那|所以|但是|不过|可是|然后|而且|因为|如果|假设|其实|接下来|比如|举例|(?:我们|你)(?!.{0,2}[就也才])|这个?(?:就?是)"
)


@dataclass(frozen=True)
class Guards:
    heads: list[int]  # the parse, with clauses that can stand alone made roots
    optional: np.ndarray  # whether a word's subtree may go while its head stays
    tied: np.ndarray  # whether a word stays or goes with the one before it


def _free_clauses(span: ParsedSpan) -> list[int]:
    """Make roots of coordinated clauses with their own subject, and of what "I think" or "she said" reports."""
    heads = list(span.heads)
    for i, (head, relation) in enumerate(zip(span.heads, span.relations)):
        if head < 0 or heads[head] >= 0 or not any(span.relations[c] in ("nsubj", "expl") for c in span.children(i)):
            continue
        frame = [w for w in range(len(heads)) if head in (above := lineage(span.heads, w)) and i not in above]
        marks = {span.words[c] for c in span.children(i) if span.relations[c] in ("cc", "mark")}
        if relation == "ccomp" and span.words[head] in _REPORTING and not marks - {"that"}:
            if not any(NEGATION.match(span.words[w]) or span.tags[w] == "AUX" for w in frame):
                heads[i], heads[head] = -1, i
        elif relation in ("conj", "parataxis") and not marks & {"or", "nor"} and heads[head] < 0:
            heads[i] = -1
    return heads


def _english_optional(span: ParsedSpan, heads: list[int]) -> np.ndarray:
    optional = np.array([relation not in _NEEDED or heads[i] < 0 for i, relation in enumerate(span.relations)])
    for i, (word, relation) in enumerate(zip(span.words, span.relations)):
        below = {span.words[c] for c in span.children(i)}
        sisters = span.children(span.heads[i])
        if heads[i] >= 0 and span.heads[heads[i]] == i:  # "she said", now beneath what she said
            optional[i] = True
        elif relation in ("cc", "mark", "det"):
            optional[i] = (relation == "cc" and i == 0) or (
                word in ("all", "both") and span.tags[min(i + 1, len(heads) - 1)] in ("DET", "PRON")
            )
            optional[i] |= word == "that" and relation == "mark" and span.relations[span.heads[i]] == "ccomp"
        elif relation == "conj" and heads[i] >= 0:
            listed = [s for s in sisters if span.relations[s] == "conj"]
            optional[i] = not {span.words[s] for s in sisters} & _PAIRING and (len(listed) == 1 or i != listed[-1])
        elif below & CONDITIONS or (relation == "compound" and span.tags[i] in ("ADP", "ADV", "PART")):
            optional[i] = heads[i] < 0
        elif relation == "nmod" and ((span.tags[i] == "PRON" and not below) or "'s" in below):
            optional[i] = False  # a possessive stands for the article
        elif word in ("how", "where", "when", "why", "what", "which", "too", "more", "most", "as"):
            optional[i] = heads[i] < 0
    return optional


def _chinese_rules(span: ParsedSpan, tied: np.ndarray) -> np.ndarray:
    """The parser errs too often here to be trusted with more than whole clauses, plain adjectives and spare words."""
    optional = np.array([head < 0 for head in span.heads])
    starts = [0, *(i for i in range(1, len(span.words)) if set(span.before[i]) & CLAUSE_ENDS), len(span.words)]
    for a, b in itertools.pairwise(starts):
        clause = "".join(span.words[a:b])
        asides = all(word in _ZH_SPARE for word in span.words[a:b])
        complete = any(tag in ("VERB", "AUX", "ADJ") for tag in span.tags[a:b]) and len(clause) > 4
        waits = bool(_ZH_LEADS_ON.search(clause)) or not complete
        if not asides and b < len(tied) and waits:
            tied[b] = True
        if not asides and a and (not _ZH_STARTS_AFRESH.match(clause) or (waits and b == len(tied))):
            tied[a] = True
    return optional


def _protect(span: ParsedSpan, heads: list[int], optional: np.ndarray, word: int) -> None:
    """Keep a word for as long as its clause is kept."""
    while heads[word] >= 0:
        clause = span.relations[word] in _CLAUSES and (
            span.tags[word] == "VERB" or any(span.relations[c] in ("cop", "nsubj") for c in span.children(word))
        )
        if clause:
            return
        optional[word], word = False, heads[word]


def is_number(word: str, tag: str) -> bool:
    return (tag == "NUM" and word not in ("one", "一", "一个")) or any(character.isdigit() for character in word)


def is_spare(span: ParsedSpan, i: int) -> bool:
    """A Chinese word that adds nothing where it stands."""
    word = span.words[i]
    following = "".join(span.words[i + 1 : i + 2])
    previous = "".join(span.words[max(0, i - 1) : i])
    opens = i == 0 or bool(span.before[i]) or is_spare(span, i - 1)
    if word not in _ZH_SPARE or (following in ("的", "地", "是") and word not in ("其实", "当然", "那", "所以")):
        return False
    if word in ("那", "那么", "那个", "所以", "然后", "而且", "就是", "现在", "今天", "这边", "另外", "同时", "刚才"):
        return opens and (
            word not in ("那", "那么", "那个", "另外")
            or span.tags[min(i + 1, len(span.tags) - 1)] in ("PRON", "ADV", "ADP", "SCONJ")
            or following in _ZH_SPARE
        )
    return not NEGATION.match(previous) and not (word in ("完全", "特别", "直接") and previous in ("很", "更", "最"))


def find_guards(span: ParsedSpan, in_phrase: np.ndarray) -> Guards:
    """`in_phrase` marks the words that continue a key phrase."""
    tied = in_phrase.copy()
    for i, word in enumerate(span.words[1:], 1):
        symbols = set(span.before[i]) - COMMAS - set("\"'`“”‘’().?!。[]-$£€¥「」『』《》…")
        counted = (
            is_number(span.words[i - 1], span.tags[i - 1]) and not span.before[i] and span.tags[i] in ("NOUN", "NUM")
        )
        tied[i] |= bool(symbols) or counted or word[0] == "'" or word == "n't"
    if span.chinese:
        return Guards(span.heads, _chinese_rules(span, tied), tied)
    heads = _free_clauses(span)
    optional = _english_optional(span, heads)
    for i, word in enumerate(span.words):
        if NEGATION.match(word) or is_number(word, span.tags[i]):
            _protect(span, heads, optional, i)
    return Guards(heads, optional, tied)


def allowed_gaps(span: ParsedSpan, guards: Guards, free: np.ndarray) -> np.ndarray:
    """[a, b]: whether words a to b - 1 may all be deleted between two kept ones. `free` words may go on their own."""
    count = len(span.words)
    low, high = np.arange(count), np.arange(count)  # the span that must go if a word goes

    def bind(word: int, *others: int) -> None:
        low[word], high[word] = min(low[word], *others), max(high[word], *others)

    for child, head in enumerate(guards.heads):
        while head >= 0 and free[head]:
            head = guards.heads[head]
        if head >= 0:
            bind(head, child)
        if head >= 0 and not guards.optional[child] and not free[child]:
            bind(child, head)
    clauses = np.cumsum([bool(set(marks) & CLAUSE_ENDS) for marks in span.before[:-1]])
    for i, word in enumerate(span.words):
        if span.chinese and not free[i]:
            bind(i, *np.flatnonzero(clauses == clauses[i]))
        elif NEGATION.match(word) and word != "only":  # whatever the parse, it goes only with what it denies
            denied = (
                j for j in range(i + 1, count) if clauses[j] == clauses[i] and span.tags[j] in ("VERB", "ADJ", "NOUN")
            )
            bind(i, next(denied, i))
    for i in np.flatnonzero(guards.tied).tolist():
        before = (j for j in range(i - 1, -1, -1) if not free[j])
        after = (j for j in range(i, count) if not free[j])
        if (a := next(before, None)) is not None and (b := next(after, None)) is not None:
            bind(a, b)
            bind(b, a)
    allowed = np.eye(count + 1, dtype=bool)
    vowel = np.array([word[0] in "aeiou" for word in span.words] + [False])
    for a in range(count):
        ends = np.arange(a + 1, count + 1)
        allowed[a, a + 1 :] = (np.minimum.accumulate(low[a:]) >= a) & (np.maximum.accumulate(high[a:]) < ends)
        if a and span.words[a - 1] in ("a", "an"):  # we delete, and never rewrite "a" as "an"
            allowed[a, a + 1 :] &= vowel[ends] == (span.words[a - 1] == "an")
    needed = np.flatnonzero(~free)
    allowed[: needed[0] + 1, needed[-1] + 1 :] = False
    return allowed
