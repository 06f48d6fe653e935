"""Notes as Markdown that reads the same on GitHub and in Obsidian."""

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import quote

from asr.transcript import Seconds, format_time
from pipeline.exports.document import Notes, PublishedNotes
from summarize.notes import CourseRanking

TERMS_SHOWN = 12
# Also Obsidian's #tags, ==highlights==, %%comments%% and ^block-ids, both sites' $maths$, and bare links.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*_\[\]#|~$^]|=(?==)|%(?=%)|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|:(?=//|\w+:)|(?<=www)\.|(?<=\w)@"
)


def escape(text: str) -> str:
    plain = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def link(source: str, target: str) -> str:
    """The address of one output, as seen from another."""
    return quote(posixpath.relpath("/" + target, posixpath.dirname("/" + source)))


def _moment(start: Seconds | None, page: str | None) -> str:
    return (
        ""
        if start is None
        else f"[{format_time(start)}]({page}#t={start:.1f}) "
        if page
        else f"`{format_time(start)}` "
    )


def lecture_markdown(notes: Notes, name: str, html: str | None, media: str | None) -> str:
    """The file `name`. Times link to the lecture's page, named `html`, or without one to the address `media`."""
    page = link(name, html) if html else media
    lines = [
        f"# {escape(notes.title)}",
        *(f"> {escape(warning.capitalize())}." for warning in notes.transcript.warnings),
    ]
    if notes.ranking is None:
        return (
            "\n\n".join([*lines, *(_moment(s.start, page) + escape(s.text) for s in notes.transcript.sentences)]) + "\n"
        )
    if notes.ranking.key_terms:
        lines.append("**Key terms:** " + ", ".join(escape(term.term) for term in notes.ranking.key_terms[:TERMS_SHOWN]))
    for chapter, sentences in notes.chapters:
        lines.append(f"## {_moment(notes.chapter_start(chapter), page)}{escape(chapter.title)}")
        said = [
            f"- {_moment(notes.start(x.sentence), page)}{escape(x.text)}"
            for x in notes.summary
            if x.sentence in sentences
        ]
        lines += ["\n".join(said)] if said else []
    return "\n\n".join(lines) + "\n"


def course_markdown(title: str, lectures: Sequence[PublishedNotes], ranking: CourseRanking, name: str) -> str:
    lines = [f"# {escape(title)}", "", "## Lectures", ""]
    for notes, files in lectures:
        lines.append(f"- [{escape(notes.title)}]({link(name, files.get('.md', name))})")
        lines += [f"  - {_moment(notes.chapter_start(c), None)}{escape(c.title)}" for c, _ in notes.chapters]
    lines += ["", "## Key terms", ""]
    for term in ranking.key_terms[:50]:
        lecture, sentence = term.explained
        notes, files = lectures[lecture]
        page = link(name, files[".html"]) if ".html" in files else None
        lines.append(
            f"- **{escape(term.term)}**: {escape(notes.title)} {_moment(notes.start(sentence), page)}".rstrip()
        )
    return "\n".join(lines) + "\n"
