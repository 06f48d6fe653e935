"""Reading a user's slides and course readings as titled articles."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from asr.documents.textfile import read_text
from asr.errors import Option, UsageError, bad_option, cause
from asr.text import count_words
from summarize.compress.significance import Article

_MAX_TITLE_CHARACTERS = 200


def _article_from_text(text: str) -> Article:
    """Make an article whose title is the text's first line. The excess of a long line goes into the body."""
    title, _, body = text.strip().partition("\n")
    return Article(title.strip()[:_MAX_TITLE_CHARACTERS], f"{title[_MAX_TITLE_CHARACTERS:]}\n{body}".lstrip())


def _read_pdf(path: Path) -> Iterator[Article]:
    from pypdf import PdfReader

    log = logging.getLogger("pypdf")
    level = log.level
    log.setLevel(logging.ERROR)  # it warns of flaws that it reads past
    try:
        yield from [_article_from_text(page.extract_text()) for page in PdfReader(path).pages]
    finally:
        log.setLevel(level)


def _read_pptx(path: Path) -> Iterator[Article]:
    from pptx import Presentation

    for slide in Presentation(str(path)).slides:
        parts = [slide, slide.notes_slide] if slide.has_notes_slide else [slide]
        paragraphs = (
            "".join(p.xpath(".//*[local-name()='t']/text()")) for part in parts for p in part.element.xpath(".//a:p")
        )
        body = "\n\n".join(filter(None, paragraphs))
        yield Article(slide.shapes.title.text, body) if slide.shapes.title is not None else _article_from_text(body)


def _read_markdown(path: Path) -> Iterator[Article]:
    """Yield an article for each section, leaving out front matter, code blocks and the targets of links."""
    text = re.sub(r"(?ms)\A---\n.*?^---$|^```.*?^```|\]\([^)\n]*\)", "", read_text(path))
    text = re.sub(r"(?m)^(.+)\n(?:={3,}|-{3,})[ \t]*$", r"# \1", text)  # underlined headings become "# " headings
    opening, *headings_and_bodies = re.split(r"(?m)^#{1,6}[ \t]+(.*)$", text)
    yield Article(path.stem, opening) if count_words(opening) else Article("", "")
    yield from map(Article, headings_and_bodies[::2], headings_and_bodies[1::2])


def _read_plain_text(path: Path) -> Iterator[Article]:
    yield _article_from_text(read_text(path))


_READERS = {
    ".pdf": _read_pdf,
    ".pptx": _read_pptx,
    ".md": _read_markdown,
    ".markdown": _read_markdown,
    ".txt": _read_plain_text,
}


def read_corpus(folder: Path) -> list[Article]:
    """Read a file, or all the files under a folder, as articles.

    Each PDF page, slide, Markdown section or text file is an article. Its heading or its first line is the title.
    """
    articles: list[Article] = []
    for path in [folder] if folder.is_file() else sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _READERS and path.is_file() and not hidden:
            try:
                articles += [a for a in _READERS[path.suffix.lower()](path) if count_words(a.title + a.text)]
            except Exception as error:  # each format's library has errors of its own
                raise UsageError(Option("corpus"), f": {path} can't be read: {cause(error)}") from None
    if not articles:
        raise bad_option("corpus", folder, "no text found in PDF, PPTX, Markdown or text files there")
    return articles
