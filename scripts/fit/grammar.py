"""Build summarize/data/en.npz and zh.npz, and print their accuracy on the treebanks' test parts.

    python -m scripts.fit.grammar TREEBANKS WORDNET

TREEBANKS holds ud-en-*/ and ud-zh-*/ (*.conllu.gz) and chinese-open-wordnet/wn-data-cmn.tab.gz.
WORDNET holds WordNet 3.0's index.* and data.* files.
"""

import gzip
import sys
from bisect import bisect
from pathlib import Path

import wordfreq

from summarize.language.training import accuracy, build_tables
from summarize.language.treebank import Tree, read_treebank
from summarize.models.tables import SHIPPED_FOLDER, to_bytes

WORDNET_FILE_SUFFIXES = {"n": "noun", "v": "verb"}  # by part of speech
TEST_TREEBANKS = {"en": "en_ewt-ud-test", "zh": "zh_gsdsimp-ud-test"}


def read_wordnet(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The broad class of each synset, and of each lemma by its first sense.

    A class is a lexicographer file, such as noun.person. Keys look like "00001740-n" and "dog/n".
    """
    classes, lemmas = {}, {}
    for letter, suffix in WORDNET_FILE_SUFFIXES.items():
        for line in (folder / f"data.{suffix}").read_text().splitlines():
            if not line.startswith(" "):  # the licence's lines are indented
                classes[f"{line[:8]}-{letter}"] = f"{letter}{line[9:11]}"
        for line in (folder / f"index.{suffix}").read_text().splitlines():
            if not line.startswith(" "):
                fields = line.split()
                first_sense = fields[-int(fields[2])]  # the line ends in its synsets, and field 2 counts them
                lemmas[f"{fields[0]}/{letter}"] = classes[f"{first_sense}-{letter}"]
    return classes, lemmas


def chinese_hypernyms(path: Path, classes: dict[str, str]) -> dict[str, str]:
    """The broad class of each word in the Chinese Open Wordnet, by its first synset.

    Synset offsets differ by a few bytes between builds of WordNet 3.0. A class covers a long run of offsets, so the
    nearest known offset at or before the synset's is used.
    """
    offsets = {letter: sorted(key for key in classes if key.endswith(letter)) for letter in WORDNET_FILE_SUFFIXES}
    table: dict[str, str] = {}
    for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:]:
        synset, _, word = line.split("\t")[:3]
        if (letter := synset[-1]) in WORDNET_FILE_SUFFIXES:
            nearest = offsets[letter][max(0, bisect(offsets[letter], synset) - 1)]
            table.setdefault(f"{word}/{letter}", classes[nearest])
    return table


def main(treebanks: Path, wordnet: Path) -> None:
    classes, english = read_wordnet(wordnet)
    chinese = chinese_hypernyms(treebanks / "chinese-open-wordnet" / "wn-data-cmn.tab.gz", classes)
    for language, hypernyms in (("zh", chinese), ("en", english)):
        train_trees: list[Tree] = []
        test_trees: list[Tree] = []
        for path in sorted(treebanks.glob(f"ud-{language}-*/*.conllu.gz")):
            trees = test_trees if path.name.startswith(TEST_TREEBANKS[language]) else train_trees
            trees.extend(read_treebank(gzip.decompress(path.read_bytes()).decode()))
        vocabulary = wordfreq.get_frequency_dict(language)
        in_vocabulary = {key: name for key, name in hypernyms.items() if key[:-2] in vocabulary}  # keys end in /n or /v
        tables = build_tables(train_trees, in_vocabulary, language)
        (SHIPPED_FOLDER / f"{language}.npz").write_bytes(to_bytes(tables))
        print(language, len(train_trees), "trees;", accuracy(tables, test_trees), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
