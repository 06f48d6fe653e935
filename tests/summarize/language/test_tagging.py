import numpy as np
import pytest
from support import lectures, transcript

from summarize.language.treebank import TAGS
from summarize.language.trigram import pack
from summarize.tokens import TokenTable


def test_tokens_tags_and_lemmas():
    text = TokenTable(
        [transcript("The mice didn't like these hash-tables.", "我們用 Transformer 訓練模型。", language="en")]
    )
    assert [text.forms[form] for form in text.form][:8] == [
        "The",
        "mice",
        "did",
        "n't",
        "like",
        "these",
        "hash-tables",
        ".",
    ]
    assert [TAGS[tag] for tag in text.tags][:8] == ["DET", "NOUN", "AUX", "PART", "VERB", "DET", "NOUN", "PUNCT"]
    assert {"mouse", "hash-table", "transformer", "训练"} <= set(text.lemmas)


def test_trigram_probabilities_sum_to_one_after_any_history_and_favour_what_was_said():
    text = TokenTable(lectures())
    model, word = text.trigrams, dict(zip(text.folded, text.trigrams.ids))
    everything = np.arange(model.size)
    for first, second in (("a", "hash"), ("rotation", "million"), ("of", "the")):
        probs = model.probability(
            pack(np.full_like(everything, word[first]), np.full_like(everything, word[second]), everything)
        )
        assert probs.sum() == pytest.approx(1)
        assert probs.min() > 0
        assert first != "a" or probs.argmax() in (word["table"], word["function"])
