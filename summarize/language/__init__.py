"""Each language's rules, and the tagger, trigram model and parser that all share.

To add a language, subclass `Language` in a module of its own and list it in `LANGUAGES`.
"""

from asr.language import writing_in
from asr.language.base import pool
from summarize.language.base import Language
from summarize.language.chinese import Chinese
from summarize.language.english import English

DEFAULT_LANGUAGE = Language()
LANGUAGES = {language.writing.code: language for language in (English(), Chinese())}
WORDS = pool([language.words for language in LANGUAGES.values()])  # all at once, since a sentence may mix languages


def language_for(code: str) -> Language:
    return LANGUAGES.get(code, DEFAULT_LANGUAGE)


def language_of_word(word: str, code: str = "") -> Language:
    """The language that a word's first character shows, or else that of its text, which is `code`."""
    return language_for(writing_in(word[:1]).code or code)
