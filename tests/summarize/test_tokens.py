from support import transcript

from summarize.language.treebank import TAGS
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
