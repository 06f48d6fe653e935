"""The interface to a language's written form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class SpeechMarkers:
    """Words, in lower case, and regular expressions that mark sentence boundaries, questions and caption labels."""

    openers: frozenset[str] = frozenset()  # often the first word of a sentence
    strong_openers: frozenset[str] = frozenset()  # the openers that seldom occur elsewhere in a sentence
    closers: frozenset[str] = frozenset()  # often the last word
    unfinished: frozenset[str] = frozenset()  # hardly ever the last word
    abbreviation: str = ""  # matches a word whose full stop doesn't end a sentence
    question: str = ""  # matches somewhere in a question
    speaker_role: str = ""  # matches a role, such as "student", that captions use as a speaker's label
    sound: str = ""  # matches a sound, such as "music", that captions put in brackets


def merge_records(records: Sequence[T]) -> T:
    """Merge dataclass records of one type, field by field: sets and dicts by union, patterns as alternatives."""

    def merged(values: list[Any]) -> Any:
        return "|".join(filter(None, values)) if isinstance(values[0], str) else reduce(lambda a, b: a | b, values)

    record_type: Any = type(records[0])
    return record_type(*(merged([getattr(record, field.name) for record in records]) for field in fields(record_type)))


class Writing:
    """How a language is spelled, cut into words and punctuated.

    The defaults suit a language with spaces and capitals. A language's module overrides what differs.
    """

    code = ""  # the language's, such as "en"
    markers = SpeechMarkers()
    characters: re.Pattern[str] | None = None  # matches one character that identifies text as this language
    characters_shared_with: tuple[str, ...] = ()  # codes of other languages that use those characters
    dialects: tuple[str, ...] = ()  # other codes whose text follows these rules
    embedded_language: str | None = None  # the language of the Latin-script words in its sentences
    scripts: tuple[str, ...] = ()  # their names, if it has several; words are stored and compared in the first
    spaces_between_words = True
    has_capitals = True
    typical_sentence_words = 18
    title_joiner = ", "  # between the two phrases of a title
    whisper_prompt = ""  # text whose style Whisper should continue
    prompt_excerpts: tuple[str, ...] = ()  # a hypothesis that holds one of these is an echo of the prompt
    labels: Mapping[str, str] = {}  # translations of the pages' English labels

    def to_script(self, text: str, script: str | None = None) -> str:
        """Convert text to one of `scripts`, by default the first. Every character keeps its position."""
        return text

    def script_of_tag(self, tag: str) -> str | None:
        """The script that a BCP 47 language tag implies."""
        return None

    def tag_of_text(self, sample: str) -> str | None:
        """The BCP 47 tag for this text, if there is one more specific than the language's code."""
        return None

    def script_variants(self, characters: set[str]) -> dict[str, str]:
        """Map each form that these characters have in another script to its form in the first script."""
        return {}

    def word_lengths(self, run: str) -> tuple[int, ...]:
        """Segment a run of `characters` into words, and return each word's length."""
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

    def romanized(self, text: str) -> str:
        """Text in Latin letters, by which an alphabetical list is sorted."""
        return text

    def numerals_as_digits(self, name: str) -> str:
        """Write the numbers in a file's name in digits, so that names sort by them."""
        return name
