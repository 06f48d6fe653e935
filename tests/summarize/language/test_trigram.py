import numpy as np
import pytest
from support import lectures

from summarize.language.trigram import pack
from summarize.tokens import TokenTable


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
