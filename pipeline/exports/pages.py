"""The lecture page and the course page: single HTML files that embed their data as JSON and need no network."""

import base64
import itertools
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from asr.language import WRITINGS, to_script, writing_for
from asr.text import count_words, word_offsets
from asr.transcript import Json, Sentence
from pipeline.exports.document import Notes, PublishedNotes, glossary
from pipeline.exports.markdown import link
from pipeline.exports.templates import templates
from summarize.notes import CourseRanking

LOW_CONFIDENCE_THRESHOLD = 0.7  # a word with a lower confidence is marked on the page
_MIN_PAGE_TERMS = 10  # this many key terms are shown whatever their scores
_MAX_TERM_SCORE_RATIO = 5  # a further term is shown if the best term's score is at most this many times its own
_SCRIPT_SAMPLE_LECTURES = 3  # the script, such as Traditional Chinese, is detected from the start of this many lectures
_SCRIPT_SAMPLE_SENTENCES = 50  # from each of them
# The pages' interface text in English. Each string is also the key of its translations, in `Writing.labels`.
_PAGE_LABELS = (
    "Chapters",
    "Key terms",
    "Overview",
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
    """The media that a lecture page plays."""

    address: str  # its URL, relative to the page
    video: bool = False


class CourseListing(NamedTuple):
    """A course's entry in the list of courses on the top-level page."""

    title: str
    page: str  # the name of the course page under the output folder
    lectures: Sequence[str]  # their titles


def _locale(lectures: Sequence[Notes]) -> Json:
    """The page's language tag and labels: in the language and script of most lectures, or else in English."""
    languages = [notes.transcript.language or "en" for notes in lectures]
    language = max(languages, key=languages.count, default="en")
    writing = writing_for(language)
    sample = "".join(
        sentence.text
        for notes in lectures[:_SCRIPT_SAMPLE_LECTURES]
        for sentence in notes.transcript.sentences[:_SCRIPT_SAMPLE_SENTENCES]
    )
    tag = writing.tag_of_text(sample) or language
    script = writing.script_of_tag(tag)
    return {"language": tag, "words": {key: to_script(writing.labels.get(key, key), script) for key in _PAGE_LABELS}}


def _split_at_spans(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """Split text at the edges of the spans, so that the pieces at odd indices are the spans.

    The page gets pieces rather than offsets, because JavaScript indexes strings by UTF-16 unit and not by code point.
    """
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(edges)]


def _split_at_low_confidence(sentence: Sentence) -> list[str]:
    """Split a sentence's text so that the pieces at odd indices are its low-confidence words."""
    is_low = [word.confidence is not None and word.confidence < LOW_CONFIDENCE_THRESHOLD for word in sentence.words]
    if not any(is_low):
        return [sentence.text]
    offsets = word_offsets(sentence.text, (word.text for word in sentence.words))
    spans = [
        (start, start + len(word.text.strip())) for start, word, low in zip(offsets, sentence.words, is_low) if low
    ]
    return _split_at_spans(sentence.text, spans)


def _sentence_row(sentence: Sentence) -> list[object]:
    """A sentence's fields, in the order in which lecture.js unpacks them."""
    return [
        sentence.start,
        sentence.end,
        count_words(sentence.text),
        _split_at_low_confidence(sentence),
        sentence.speaker,
        int(sentence.audience_question),
    ]


def lecture_page(
    notes: Notes, name: str, course: tuple[str, str], player: Player | None, stills: Sequence[bytes | None]
) -> str:
    """Render a lecture's page.

    Args:
        notes: The lecture's notes, which must have a ranking.
        name: The page's name under the output folder, to which its links are relative.
        course: The course's title, and the name of its page.
        player: The media to play, if any.
        stills: A JPEG or None for each chapter; empty if there are no pictures.
    """
    assert notes.ranking
    course_title, course_page_name = course
    sentences = notes.transcript.sentences
    chosen = {line.sentence for line in notes.summary}
    unchosen = ([i for i in passage if i not in chosen] for passage in notes.ranking.passages)
    passages = [[i for i in passage if i in chosen] for passage in notes.ranking.passages] + list(unchosen)
    passages = list(filter(None, passages))  # the summary's own come first
    terms = notes.ranking.key_terms
    data = {  # for lecture.js
        "duration": notes.duration if all(sentence.start is not None for sentence in sentences) else None,
        "sentences": list(map(_sentence_row, sentences)),
        "importance": notes.ranking.importance,
        "order": [i for passage in passages for i in passage],
        "ends": list(accumulate(map(len, passages))),  # the places in "order" at which the slider can stop
        "chosen": len(chosen),
        "short": {  # each shortened line, with its original split at the spans that it keeps
            line.sentence: [line.text, _split_at_spans(sentences[line.sentence].text, line.kept)]
            for line in notes.summary
            if line.kept is not None
        },
        "chapters": [[chapter.first_sentence, chapter.title] for chapter in notes.ranking.chapters],
        "terms": [
            [term.term, term.sentences]
            for rank, term in enumerate(terms)
            if rank < _MIN_PAGE_TERMS or term.score >= terms[0].score / _MAX_TERM_SCORE_RATIO
        ],
    }
    encoded_stills = [base64.b64encode(still).decode() if still else None for still in stills]
    variables = {
        "notes": notes,
        "course": course_title,
        "home": link(name, course_page_name),
        "player": player,
        "stills": encoded_stills or [None] * len(notes.chapters),
    }
    return templates().get_template("lecture.html").render(data=data, **variables, **_locale([notes]))


def course_page(
    title: str, published: Sequence[PublishedNotes], ranking: CourseRanking, name: str, others: Sequence[CourseListing]
) -> str:
    """Render a course's page. `name` is its name under the output folder, and `others` are courses to link to."""
    lectures = [notes for notes, _ in published]
    page_urls = [link(name, files.get(".html", name)) for _, files in published]
    texts_by_lecture = [[sentence.text for sentence in notes.transcript.sentences] for notes in lectures]
    characters = set().union(*(set("".join(texts)) for texts in texts_by_lecture))
    data = {  # for the search in course.js
        "lectures": [
            [notes.title, url, texts, [sentence.start for sentence in notes.transcript.sentences]]
            for notes, url, texts in zip(lectures, page_urls, texts_by_lecture)
        ],
        "simplified": {  # so that a query matches in either Chinese script
            variant: simplified
            for writing in WRITINGS
            for variant, simplified in writing.script_variants(characters).items()
        },
    }
    largest_share = max((share for topic in ranking.topics for share in topic.shares), default=1) or 1
    variables = {
        "title": title,
        "lectures": lectures,
        "pages": page_urls,
        "ranking": ranking,
        "glossary": glossary(ranking),
        "top": largest_share,
        "name": name,
        "others": others,
    }
    return templates().get_template("course.html").render(data=data, **variables, **_locale(lectures))


def library_page(courses: Sequence[CourseListing]) -> str:
    """Render the top-level index.html for an output folder in which every course has a subfolder."""
    return templates().get_template("library.html").render(name="index.html", others=courses, **_locale([]))
