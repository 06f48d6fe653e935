"""Notes as Markdown that renders the same on GitHub and in Obsidian."""

import posixpath
import re
from collections.abc import Sequence
from itertools import groupby
from urllib.parse import quote

from asr.language import alphabetical_key
from asr.text import join_fragments
from asr.transcript import Seconds, format_time
from pipeline.exports.document import Notes, PublishedNotes, glossary
from summarize.notes import CourseRanking, Line

MAX_MARKDOWN_LECTURE_TERMS = 12
# The characters to escape: Markdown's own syntax; Obsidian's #tags, ==highlights==, %%comments%% and ^block-ids;
# $maths$ in both Obsidian and GitHub; and bare addresses, which would become links.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*_\[\]#|~$^]|=(?==)|%(?=%)|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|:(?=//|\w+:)|(?<=www)\.|(?<=\w)@"
)


def escape(text: str) -> str:
    """Put text on one line, and escape it so that none of it is read as Markdown or HTML."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def link(source: str, target: str) -> str:
    """The relative URL from the file `source` to the file `target`. Both are names under the output folder."""
    return quote(posixpath.relpath("/" + target, posixpath.dirname("/" + source)))


def _time_prefix(start: Seconds | None, url: str | None) -> str:
    """A timestamp and a space, linked to that time in `url` if there is one. Empty for text without times."""
    if start is None:
        return ""
    return f"[{format_time(start)}]({url}#t={start:.1f}) " if url else f"`{format_time(start)}` "


def _passage_text(notes: Notes, lines: Sequence[Line]) -> str:
    """A passage as one paragraph. Where it has several speakers, each turn is named."""
    turns = [
        (speaker, join_fragments([line.text for line in turn]))
        for speaker, turn in groupby(lines, lambda line: notes.transcript.sentences[line.sentence].speaker)
    ]
    return " ".join(f"{speaker}: {text}" if speaker and len(turns) > 1 else text for speaker, text in turns)


def lecture_markdown(notes: Notes, name: str, page_name: str | None, media_url: str | None) -> str:
    """Render a lecture's overview, terms and summary, or its whole transcript if it wasn't summarized.

    `name` is the Markdown file's name. Times link to the lecture page `page_name`, or without one to `media_url`.
    """
    url = link(name, page_name) if page_name else media_url
    blocks = [
        f"# {escape(notes.title)}",
        *(f"> {escape(warning.capitalize())}." for warning in notes.transcript.warnings),
    ]
    if notes.ranking is None:
        blocks += [_time_prefix(sentence.start, url) + escape(sentence.text) for sentence in notes.transcript.sentences]
        return "\n\n".join(blocks) + "\n"
    if notes.overview:
        blocks.append("> " + " … ".join(escape(_passage_text(notes, lines)) for lines in notes.overview_passages))
    if terms := notes.ranking.key_terms[:MAX_MARKDOWN_LECTURE_TERMS]:
        blocks.append("**Key terms:** " + ", ".join(escape(term.term) for term in terms))
    passages = notes.passages
    for chapter, sentences in notes.chapters:
        bullets = [
            f"- {_time_prefix(notes.start(lines[0].sentence), url)}{escape(_passage_text(notes, lines))}"
            for lines in passages
            if lines[0].sentence in sentences
        ]
        if bullets:
            blocks += [
                f"## {_time_prefix(notes.chapter_start(chapter), url)}{escape(chapter.title)}",
                "\n".join(bullets),
            ]
    definitions = [
        f"- **{escape(term.term)}**: {_time_prefix(notes.start(term.definition.sentence), url)}"
        + escape(term.definition.text)
        for term in sorted(notes.ranking.key_terms, key=lambda term: alphabetical_key(term.term))
        if term.definition
    ]
    if definitions:
        blocks += ["## Definitions", "\n".join(definitions)]
    return "\n\n".join(blocks) + "\n"


def course_markdown(title: str, lectures: Sequence[PublishedNotes], ranking: CourseRanking, name: str) -> str:
    """Render a course's lectures with their chapters, then its glossary.

    `name` is the Markdown file's name, to which its links are relative.
    """
    lines = [f"# {escape(title)}", "", "## Lectures", ""]
    for notes, files in lectures:
        lines.append(f"- [{escape(notes.title)}]({link(name, files.get('.md', name))})")
        for chapter, _ in notes.chapters:
            lines.append(f"  - {_time_prefix(notes.chapter_start(chapter), None)}{escape(chapter.title)}")
    lines += ["", "## Glossary", ""]
    for term in glossary(ranking):
        lecture, sentence = term.explained
        notes, files = lectures[lecture]
        url = link(name, files[".html"]) if ".html" in files else None
        timestamp = _time_prefix(notes.start(sentence), url)
        place = f"{escape(notes.title)} {timestamp}".rstrip()
        lines.append(
            f"- **{escape(term.term)}**"
            + (f": {escape(term.definition.text)}" if term.definition else "")
            + f" ({place})"
        )
    return "\n".join(lines) + "\n"
