"""The interface to a language's written form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class SpeechCues:
    """Words, in lower case, and regular expressions that show the structure of a transcript."""

    openers: frozenset[str] = frozenset()  # often the first word of a sentence
    strong_openers: frozenset[str] = frozenset()  # those of them that are seldom anything else
    closers: frozenset[str] = frozenset()  # often the last word
    unfinished: frozenset[str] = frozenset()  # hardly ever the last word
    abbreviation: str = ""  # a word whose full stop ends no sentence
    question: str = ""  # found in a question
    speaker_role: str = ""  # such as "student", where captions name who speaks
    sound: str = ""  # such as "music", where captions put it in brackets


def pool(records: Sequence[T]) -> T:
    """Merge dataclass records of one type, field by field: sets and dicts by union, patterns as alternatives."""

    def merged(values: list[Any]) -> Any:
        return "|".join(filter(None, values)) if isinstance(values[0], str) else reduce(lambda a, b: a | b, values)

    kind: Any = type(records[0])
    return kind(*(merged([getattr(record, field.name) for record in records]) for field in fields(kind)))


class Writing:
    """How a language is spelled, cut into words and punctuated.

    The defaults suit a language with spaces and capitals. A language's module overrides what differs.
    """

    code = ""
    cues = SpeechCues()
    characters: re.Pattern[str] | None = None  # matches one character that shows text to be in this language,
    characters_shared_with: tuple[str, ...] = ()  # unless it is known to be in one of these
    dialects: tuple[str, ...] = ()  # other codes whose text follows these rules
    embedded_language: str | None = None  # of the Latin words in its sentences
    scripts: tuple[str, ...] = ()  # where it has several; words are stored and compared in the first
    spaces_between_words = True
    has_capitals = True
    typical_sentence_words = 18
    list_separator = ", "
    whisper_prompt = ""  # text whose style Whisper should continue
    labels: Mapping[str, str] = {}  # translations of the pages' English labels

    def to_script(self, text: str, script: str | None = None) -> str:
        """Convert text to one of `scripts`, by default the first. Every character keeps its position."""
        return text

    def script_of_tag(self, tag: str) -> str | None:
        """The script that a BCP 47 language tag implies."""
        return None

    def tag_of_text(self, sample: str) -> str | None:
        """The BCP 47 tag for this text, where it says more than the language's code."""
        return None

    def script_variants(self, characters: set[str]) -> dict[str, str]:
        """Each other form of these characters, with the form in the first script."""
        return {}

    def word_lengths(self, run: str) -> tuple[int, ...]:
        """Cut a run of `characters` into words."""
        return (len(run),)

    def normalize_recognized(self, text: str) -> str:
        """Make Whisper's spelling and punctuation consistent. Every character keeps its position."""
        return text

    def comma_after(self, word: str) -> str:
        """The mark to add at a pause after this word, inside a sentence that came without punctuation."""
        return ""

    def final_mark(self, last_word: str) -> str:
        """The mark to end a sentence that came without punctuation."""
        return "."

    def numerals_as_digits(self, name: str) -> str:
        """Write the numbers in a file's name in digits, so that names sort by them."""
        return name
