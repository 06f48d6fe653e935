import numpy as np
import pytest
from support import lectures, transcript

from summarize.language.treebank import TAGS
from summarize.language.trigram import pack
from summarize.tokens import TokenTable


def test_tokens_tags_and_lemmas():
    tokens = TokenTable(
        [transcript("The mice didn't like these hash-tables.", "我們用 Transformer 訓練模型。", language="en")]
    )
    assert [tokens.forms[form] for form in tokens.form][:8] == [
        "The",
        "mice",
        "did",
        "n't",
        "like",
        "these",
        "hash-tables",
        ".",
    ]
    assert [TAGS[tag] for tag in tokens.tags][:8] == ["DET", "NOUN", "AUX", "PART", "VERB", "DET", "NOUN", "PUNCT"]
    assert {"mouse", "hash-table", "transformer", "训练"} <= set(tokens.lemmas)


def test_trigram_probabilities_sum_to_one_after_any_history_and_favour_seen_trigrams():
    tokens = TokenTable(lectures())
    model = tokens.trigrams
    word_id = dict(zip(tokens.folded, tokens.trigrams.ids))
    all_ids = np.arange(model.size)
    for first, second in (("a", "hash"), ("rotation", "million"), ("of", "the")):
        probs = model.probability(
            pack(np.full_like(all_ids, word_id[first]), np.full_like(all_ids, word_id[second]), all_ids)
        )
        assert probs.sum() == pytest.approx(1)
        assert probs.min() > 0
        assert first != "a" or probs.argmax() in (word_id["table"], word_id["function"])
