import itertools

import numpy as np

from scripts.data.targets import sentence_targets
from scripts.fit.adapters import Example, compression_examples, encoded, explained_entropy
from scripts.fit.lora import train_adapter
from summarize.encoder.checkpoint import EncoderFiles
from summarize.models.pretrained import ENGLISH_ENCODER


def test_a_judged_passage_labels_its_sentences_up_to_where_the_reader_was_lost():
    labels = {"points": [], "definitions": {}, "overview": [], "headings": [{"first": 0}], "skip": {}}
    labels["passages"] = [[0, 1, None], [2, 3, 2], [4, 6, 5], [7, 7, 8]]
    targets = sentence_targets({"labels": labels, "sentences": [{}] * 8})
    written = {name: "".join("?" if np.isnan(x) else f"{x:.0f}" for x in values) for name, values in targets.items()}
    assert written["needs_context"] == "0?1?0??0"
    assert written["obscure"] == "?0???1??"
    assert written["unfinished"] == "?0?????1"
    assert written["rejected"] == "????????"


def test_a_words_target_is_the_share_of_people_who_kept_it():
    [example] = compression_examples({"sentences": [{"text": "An old oak .", "compressions": ["An oak .", "oak"]}]})
    assert example.targets["keep"][[0, 3, 7]].tolist() == [0.5, 0, 1]


def test_an_adapter_learns_a_rule_and_gives_it_in_the_products_own_arithmetic(monkeypatch):
    monkeypatch.setattr("scripts.fit.lora.GROUP_TOKENS", 32)
    monkeypatch.setattr("scripts.fit.lora.GROUPS_PER_STEP", 1)
    files = EncoderFiles(ENGLISH_ENCODER, print)

    def examples(nouns):
        for first, second in itertools.permutations(nouns.split(), 2):
            for verb, is_past in (("follows", 0), ("followed", 1)):
                text = f"The {first} {verb} the {second}."
                yield Example(text, {"recap": is_past, "term": np.arange(len(text)) > text.rindex(" ")})

    training = list(encoded(files, list(examples("cat dog bird king ship river stone wind"))))
    adapter = train_adapter(files, range(2, 3), training * 4)
    figures = explained_entropy(files, adapter, list(encoded(files, list(examples("horse queen train lake")))))
    assert figures.keys() == {"recap", "term"}
    assert min(figures.values()) > 70
