"""The lecture page and the course page: single files, which hold their data as JSON and ask nothing of a network."""

import base64
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from asr.language import WRITINGS, to_script, writing_for
from asr.text import count_words, word_offsets
from asr.transcript import Json, Sentence
from pipeline.exports.document import Notes, PublishedNotes
from pipeline.exports.markdown import link
from pipeline.exports.templates import templates
from summarize.notes import CourseRanking

DOUBTFUL = 0.7  # confidence below which a word is marked
_LABELS = (
    "Chapters",
    "Key terms",
    "Summary",
    "Transcript",
    "Play the summary",
    "Stop",
    "Length",
    "Show what was dropped",
    "Follow playback",
    "{0} of {1}, saves {2}",
    "{0} of {1} words",
    "Lectures",
    "Courses",
    "Other courses",
    "Glossary",
    "Topics",
    "Search the course",
    "Results: {0}",
    "{0}: mention {1} of {2}",
    "question",
    "Skip to the transcript",
    "Bars show importance. Choose a key term to see where it is said.",
    "Dotted words may be misheard.",
    "The recording isn't where it was. Keep it and these notes together.",
    "Each term leads to where it is first explained.",
)


class Player(NamedTuple):
    address: str
    video: bool = False


class Listing(NamedTuple):
    """A course, as the page at the top of the notes lists it."""

    title: str
    page: str
    lectures: Sequence[str]


def _locale(lectures: Sequence[Notes]) -> Json:
    """The page's language tag and labels: in the language and script of most lectures, or else in English."""
    languages = [notes.transcript.language or "en" for notes in lectures]
    language = max(languages, key=languages.count, default="en")
    writing = writing_for(language)
    sample = "".join(sentence.text for notes in lectures[:3] for sentence in notes.transcript.sentences[:50])
    tag = writing.tag_of_text(sample) or language
    script = writing.script_of_tag(tag)
    return {"language": tag, "words": {key: to_script(writing.labels.get(key, key), script) for key in _LABELS}}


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
    title: str, published: Sequence[PublishedNotes], ranking: CourseRanking, name: str, others: Sequence[Listing]
) -> str:
    lectures = [notes for notes, _ in published]
    pages = [link(name, files.get(".html", name)) for _, files in published]
    texts = [[sentence.text for sentence in notes.transcript.sentences] for notes in lectures]
    characters = set().union(*(set("".join(sentences)) for sentences in texts))
    data = {
        "lectures": [
            [n.title, page, own, [s.start for s in n.transcript.sentences]]
            for n, page, own in zip(lectures, pages, texts)
        ],
        "simplified": {a: b for writing in WRITINGS for a, b in writing.script_variants(characters).items()},
    }
    top = max((share for topic in ranking.topics for share in topic.shares), default=1) or 1
    about = {"title": title, "lectures": lectures, "pages": pages, "ranking": ranking, "top": top}
    about |= {"name": name, "others": others}
    return templates().get_template("course.html").render(data=data, **about, **_locale(lectures))


def library_page(courses: Sequence[Listing]) -> str:
    """The page at the top of notes whose courses all have folders of their own."""
    return templates().get_template("library.html").render(name="index.html", others=courses, **_locale([]))
