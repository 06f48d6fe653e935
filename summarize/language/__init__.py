"""Each language's rules, and the tagger, trigram model and parser that all languages share.

To add a language, subclass `Language` in a module of its own and list it in `LANGUAGES`.
"""

from asr.language import writing_in
from asr.language.base import merge_records
from asr.text import count_words
from summarize.language.base import Language
from summarize.language.chinese import Chinese
from summarize.language.english import English

DEFAULT_LANGUAGE = Language()
LANGUAGES = {language.writing.code: language for language in (English(), Chinese())}
# The word lists of all languages merged, since a sentence may mix languages.
WORDS = merge_records([language.words for language in LANGUAGES.values()])


def language_for(code: str) -> Language:
    """The rules for a language code, or the defaults if that language has no module."""
    return LANGUAGES.get(code, DEFAULT_LANGUAGE)


def language_of_word(word: str, code: str = "") -> Language:
    """The language that the script of a word's first character implies, or else `code`, the language of its text."""
    return language_for(writing_in(word[:1]).code or code)


def english_words(text: str) -> float:
    """About how many English words would say as much as the text."""
    return count_words(text) * language_for(writing_in(text).code).english_words_per_word
