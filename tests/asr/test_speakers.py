"""Applying diarization's turns to a transcript, and finding its lecturer."""

from dataclasses import replace

from support import lectures, transcript

from asr.speakers import with_roles, with_speakers
from asr.transcript import Sentence, Turn, Word


def test_a_sentence_is_split_at_a_real_change_of_speaker_but_not_at_a_one_word_turn():
    sentence = Sentence("", 0, 12, words=tuple(Word(f"w{i}", i, i + 1) for i in range(12)))
    turns = [Turn(0, 2, "x"), Turn(2, 3, "y"), Turn(3, 7, "x"), Turn(7, 12, "y")]
    assert [(s.speaker, len(s.words)) for s in with_speakers(transcript(sentence), turns).sentences] == [
        ("Speaker 1", 7),
        ("Speaker 2", 5),
    ]


def test_speakers_who_say_about_as_much_as_each_other_have_no_lecturer():
    dialogue = transcript(*(replace(s, speaker="ab"[i % 2]) for i, s in enumerate(lectures()[0].sentences)))
    assert with_roles(dialogue).lecturer is None
