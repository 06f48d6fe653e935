"""The lecture page and the course page: single files, which hold their data as JSON and ask nothing of a network."""

import base64
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from asr.text import HAN, count_words, to_script, word_offsets
from asr.transcript import Json, Sentence
from pipeline.exports.document import Notes
from pipeline.exports.markdown import link
from pipeline.exports.templates import templates
from summarize.notes import CourseRanking

DOUBTFUL = 0.7  # confidence below which a word is marked
_CHINESE = {
    "Chapters": "章节",
    "Key terms": "关键词",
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


class Player(NamedTuple):
    address: str
    video: bool = False


class Listing(NamedTuple):
    """A course, as the page at the top of the notes lists it."""

    title: str
    page: str
    lectures: Sequence[str]


def _locale(lectures: Sequence[Notes]) -> Json:
    """The page speaks Chinese, in the lectures' script, if most of them do, and English otherwise."""
    languages = [notes.transcript.language or "en" for notes in lectures]
    language = max(languages, key=languages.count, default="en")
    if language != "zh":
        return {"language": language, "words": {key: key for key in _CHINESE}}
    sample = "".join(sentence.text for notes in lectures[:3] for sentence in notes.transcript.sentences[:50])
    script = (
        "traditional" if sum(a != b for a, b in zip(sample, to_script(sample))) > len(sample) / 50 else "simplified"
    )
    words = {key: to_script(value, script) for key, value in _CHINESE.items()}
    return {"language": "zh-Hant" if script == "traditional" else "zh-Hans", "words": words}


def _pieces(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """The text cut at the spans' edges: the odd pieces are the spans. JavaScript counts characters differently."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return [text[a:b] for a, b in itertools.pairwise(edges)]


def _marked(sentence: Sentence) -> list[str]:
    doubts = [word.confidence is not None and word.confidence < DOUBTFUL for word in sentence.words]
    if not any(doubts):
        return [sentence.text]
    places = word_offsets(sentence.text, (word.text for word in sentence.words))
    spans = [(at, at + len(word.text.strip())) for at, word, doubt in zip(places, sentence.words, doubts) if doubt]
    return _pieces(sentence.text, spans)


def lecture_page(
    notes: Notes, name: str, course: tuple[str, str], player: Player | None, stills: Sequence[bytes | None]
) -> str:
    """`course` is the course's title and its page's name."""
    assert notes.ranking
    sentences = notes.transcript.sentences
    chosen = {line.sentence for line in notes.summary}
    terms = notes.ranking.key_terms
    data = {
        "duration": notes.duration if all(s.start is not None for s in sentences) else None,
        "sentences": [
            [s.start, s.end, count_words(s.text), _marked(s), s.speaker, int(s.audience_question)] for s in sentences
        ],
        "importance": notes.ranking.importance,
        "order": sorted(notes.ranking.order, key=lambda i: i not in chosen),
        "chosen": len(chosen),
        "short": {
            x.sentence: [x.text, _pieces(sentences[x.sentence].text, x.kept)]
            for x in notes.summary
            if x.kept is not None
        },
        "chapters": [[chapter.first_sentence, chapter.title] for chapter in notes.ranking.chapters],
        "terms": [[t.term, t.sentences] for i, t in enumerate(terms) if i < 10 or t.score >= terms[0].score / 5],
    }
    pictures = [base64.b64encode(still).decode() if still else None for still in stills] or [None] * len(notes.chapters)
    about = {"notes": notes, "course": course[0], "home": link(name, course[1]), "player": player, "stills": pictures}
    return templates().get_template("lecture.html").render(data=data, **about, **_locale([notes]))


def course_page(
    title: str, lectures: Sequence[Notes], ranking: CourseRanking, name: str, others: Sequence[Listing]
) -> str:
    pages = [link(name, notes.files.get(".html", name)) for notes in lectures]
    texts = [[sentence.text for sentence in notes.transcript.sentences] for notes in lectures]
    used = {c for c in set().union(*(set("".join(own)) for own in texts)) if HAN.match(c)}
    forms = used | {to_script(to_script(c), "traditional") for c in used}
    data = {
        "lectures": [
            [n.title, page, own, [s.start for s in n.transcript.sentences]]
            for n, page, own in zip(lectures, pages, texts)
        ],
        "simplified": {c: simple for c in sorted(forms) if (simple := to_script(c)) != c},
    }
    top = max((share for topic in ranking.topics for share in topic.shares), default=1) or 1
    about = {"title": title, "lectures": lectures, "pages": pages, "ranking": ranking, "top": top}
    about |= {"name": name, "others": others}
    return templates().get_template("course.html").render(data=data, **about, **_locale(lectures))


def library_page(courses: Sequence[Listing]) -> str:
    """The page at the top of notes whose courses all have folders of their own."""
    return templates().get_template("library.html").render(name="index.html", others=courses, **_locale([]))
