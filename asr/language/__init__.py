"""How each language is written. To add one, subclass `Writing` in a module of its own and list it in `WRITINGS`."""

import unicodedata

from asr.language.base import Writing, merge_records
from asr.language.chinese import ChineseWriting
from asr.language.english import EnglishWriting

DEFAULT_WRITING = Writing()
WRITINGS = (EnglishWriting(), ChineseWriting())
SCRIPTS = tuple(script for writing in WRITINGS for script in writing.scripts)
DEFAULT_SCRIPT = SCRIPTS[0]  # asks for no conversion: transcripts are stored in their language's first script
MARKERS = merge_records(
    [writing.markers for writing in WRITINGS]
)  # every language's at once, since a lecture may mix them
# The writings that can be identified from their characters alone, each with the pattern for one such character.
CHARACTERS_BY_WRITING = {writing: writing.characters for writing in WRITINGS if writing.characters}


def writing_for(language: str | None) -> Writing:
    """The writing of the language with this code, or else the default."""
    return next((writing for writing in WRITINGS if writing.code == language), DEFAULT_WRITING)


def writing_in(text: str, language: str | None = None) -> Writing:
    """The writing whose `characters` occur in the text, or else the default. `language` is the text's, if known."""
    if not text.isascii():
        for writing, characters in CHARACTERS_BY_WRITING.items():
            if characters.search(text) and language not in writing.characters_shared_with:
                return writing
    return DEFAULT_WRITING


def latin_language(language: str) -> str:
    """The language of a transcript's Latin-script words: English if `language` is Chinese, and otherwise `language`."""
    matching = (writing for writing in WRITINGS if language in (writing.code, *writing.dialects))
    return next((writing.embedded_language for writing in matching if writing.embedded_language), language)


def to_script(text: str, script: str | None = None) -> str:
    """Convert text to one of `SCRIPTS`; by default, to the one in which its language's words are compared."""
    return writing_in(text).to_script(text, script)


def alphabetical_key(text: str) -> str:
    """A key that sorts terms as an index does: without case, with accented letters after their plain ones."""
    return unicodedata.normalize("NFKD", writing_in(text).romanized(text)).casefold()
