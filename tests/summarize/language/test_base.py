from support import transcript

from asr.language.base import SpeechMarkers, Writing, merge_records
from summarize.course import rank_course
from summarize.language import LANGUAGES
from summarize.language.base import Language, TermRole


class DutchWriting(Writing):
    code = "nl"


class Dutch(Language):
    writing = DutchWriting()

    def term_role(self, word):
        return TermRole.HEAD if word.endswith("ing") else TermRole.NONE


def test_adding_a_language_class_changes_that_languages_key_terms(monkeypatch):
    lecture = transcript(
        *["De vergelijking beschrijft een beweging.", "Het water volgt de stroming."] * 3, language="nl"
    )

    def terms():
        return {term.term for term in rank_course([lecture]).key_terms}

    assert not terms() <= {"vergelijking", "beweging", "stroming"}
    monkeypatch.setitem(LANGUAGES, "nl", Dutch())
    assert terms() == {"vergelijking", "beweging", "stroming"}


def test_pooling_merges_word_lists_and_patterns():
    first, second = SpeechMarkers(openers=frozenset(["so"]), sound="music"), SpeechMarkers(openers=frozenset(["dus"]))
    pooled = merge_records([first, second, SpeechMarkers(sound="muziek")])
    assert pooled == SpeechMarkers(openers=frozenset(["so", "dus"]), sound="music|muziek")
