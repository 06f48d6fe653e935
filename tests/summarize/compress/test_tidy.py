import pytest
from support import transcript

from summarize.compress.tidy import tidy_lines


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Well, so a tree has one root.", "A tree has one root."),
        ("A tree, um, has the the root on top.", "A tree has the root on top."),
        ("So many trees are unbalanced.", "So many trees are unbalanced."),
        ("Well water is often hard.", "Well water is often hard."),
        ("Now that the tree is full, we stop.", "Now that the tree is full, we stop."),
        ("But a list is not a tree.", "A list is not a tree."),
    ],
)
def test_openers_fillers_and_repeats_go_and_words_that_mean_something_stay(said, shown):
    [[line]] = tidy_lines([transcript(said, language="en")], [[0]])
    assert line.text == shown


def test_an_opener_stays_inside_a_passage():
    lecture = transcript("So the keys are sorted.", "So we can halve the range.", language="en")
    [lines] = tidy_lines([lecture], [[0, 1]])
    assert [line.text for line in lines] == ["The keys are sorted.", "So we can halve the range."]
