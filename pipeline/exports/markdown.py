"""Notes as Markdown that renders the same on GitHub and in Obsidian."""

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import quote

from asr.transcript import Seconds, format_time
from pipeline.exports.document import Notes, PublishedNotes
from summarize.notes import CourseRanking

MAX_MARKDOWN_LECTURE_TERMS = 12
MAX_MARKDOWN_COURSE_TERMS = 50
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


def lecture_markdown(notes: Notes, name: str, page_name: str | None, media_url: str | None) -> str:
    """Render a lecture's key terms, chapters and summary, or its whole transcript if it wasn't summarized.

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
    if terms := notes.ranking.key_terms[:MAX_MARKDOWN_LECTURE_TERMS]:
        blocks.append("**Key terms:** " + ", ".join(escape(term.term) for term in terms))
    for chapter, sentences in notes.chapters:
        blocks.append(f"## {_time_prefix(notes.chapter_start(chapter), url)}{escape(chapter.title)}")
        bullets = [
            f"- {_time_prefix(notes.start(line.sentence), url)}{escape(line.text)}"
            for line in notes.summary
            if line.sentence in sentences
        ]
        if bullets:
            blocks.append("\n".join(bullets))
    return "\n\n".join(blocks) + "\n"


def course_markdown(title: str, lectures: Sequence[PublishedNotes], ranking: CourseRanking, name: str) -> str:
    """Render a course's lectures with their chapters, then its key terms with where each is first explained.

    `name` is the Markdown file's name, to which its links are relative.
    """
    lines = [f"# {escape(title)}", "", "## Lectures", ""]
    for notes, files in lectures:
        lines.append(f"- [{escape(notes.title)}]({link(name, files.get('.md', name))})")
        for chapter, _ in notes.chapters:
            lines.append(f"  - {_time_prefix(notes.chapter_start(chapter), None)}{escape(chapter.title)}")
    lines += ["", "## Key terms", ""]
    for term in ranking.key_terms[:MAX_MARKDOWN_COURSE_TERMS]:
        lecture, sentence = term.explained
        notes, files = lectures[lecture]
        url = link(name, files[".html"]) if ".html" in files else None
        timestamp = _time_prefix(notes.start(sentence), url)
        lines.append(f"- **{escape(term.term)}**: {escape(notes.title)} {timestamp}".rstrip())
    return "\n".join(lines) + "\n"
