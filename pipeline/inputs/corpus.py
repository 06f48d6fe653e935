"""A user's slides and readings as titled articles."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from asr.documents.textfile import read_text
from asr.errors import Option, UsageError, bad_option, cause
from asr.text import count_words
from summarize.compress.significance import Article


def _titled(text: str) -> Article:
    title, _, body = text.strip().partition("\n")
    return Article(title.strip()[:200], title[200:] + body)


def _pdf(path: Path) -> Iterator[Article]:
    from pypdf import PdfReader

    log = logging.getLogger("pypdf")
    level = log.level
    log.setLevel(logging.ERROR)  # it warns of flaws that it reads past
    try:
        yield from [_titled(page.extract_text()) for page in PdfReader(path).pages]
    finally:
        log.setLevel(level)


def _slides(path: Path) -> Iterator[Article]:
    from pptx import Presentation

    for slide in Presentation(str(path)).slides:
        parts = [slide, slide.notes_slide] if slide.has_notes_slide else [slide]
        paragraphs = (
            "".join(p.xpath(".//*[local-name()='t']/text()")) for part in parts for p in part.element.xpath(".//a:p")
        )
        body = "\n\n".join(filter(None, paragraphs))
        yield Article(slide.shapes.title.text, body) if slide.shapes.title is not None else _titled(body)


def _markdown(path: Path) -> Iterator[Article]:
    text = re.sub(r"(?ms)\A---\n.*?^---$|^```.*?^```|\]\([^)\n]*\)", "", read_text(path))
    opening, *parts = re.split(r"(?m)^#{1,6}[ \t]+(.*)$", re.sub(r"(?m)^(.+)\n(?:={3,}|-{3,})[ \t]*$", r"# \1", text))
    yield Article(path.stem, opening) if count_words(opening) else Article("", "")
    yield from map(Article, parts[::2], parts[1::2])


def _plain(path: Path) -> Iterator[Article]:
    yield _titled(read_text(path))


_READERS = {".pdf": _pdf, ".pptx": _slides, ".md": _markdown, ".markdown": _markdown, ".txt": _plain}


def read_corpus(folder: Path) -> list[Article]:
    """A page, a slide, a Markdown section or a text file is an article, and its heading or first line its title."""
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
