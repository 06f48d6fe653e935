"""Build summarize/data/en.npz and zh.npz, and print their accuracy on the treebanks' test parts.

    python -m scripts.fit.grammar TREEBANKS WORDNET

TREEBANKS holds ud-en-*/ and ud-zh-*/ (*.conllu.gz) and chinese-open-wordnet/wn-data-cmn.tab.gz.
WORDNET holds WordNet 3.0's index.* and data.* files.
"""

import gzip
import sys
from pathlib import Path

import wordfreq

from summarize.language.training import accuracy, build_tables
from summarize.language.treebank import Tree, read_treebank
from summarize.models.tables import SHIPPED, to_bytes

PARTS = {"n": "noun", "v": "verb"}
HELD_OUT = {"en": "en_ewt-ud-test", "zh": "zh_gsdsimp-ud-test"}


def read_wordnet(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Each synset's broad class (its lexicographer file, such as noun.person), and each lemma's, by its first sense."""
    classes, lemmas = {}, {}
    for letter, name in PARTS.items():
        for line in (folder / f"data.{name}").read_text().splitlines():
            if not line.startswith(" "):
                classes[f"{line[:8]}-{letter}"] = f"{letter}{line[9:11]}"
        for line in (folder / f"index.{name}").read_text().splitlines():
            if not line.startswith(" "):
                fields = line.split()
                lemmas[f"{fields[0]}/{letter}"] = classes[f"{fields[-int(fields[2])]}-{letter}"]
    return classes, lemmas


def chinese_hypernyms(path: Path, classes: dict[str, str]) -> dict[str, str]:
    """Builds of WordNet 3.0 differ by a few bytes in their offsets; a class is a long run of them, so take the
    nearest.
    """
    from bisect import bisect

    offsets = {letter: sorted(key for key in classes if key.endswith(letter)) for letter in PARTS}
    table: dict[str, str] = {}
    for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:]:
        synset, _, word = line.split("\t")[:3]
        if (letter := synset[-1]) in PARTS:
            table.setdefault(f"{word}/{letter}", classes[offsets[letter][max(0, bisect(offsets[letter], synset) - 1)]])
    return table


def main(treebanks: Path, wordnet: Path) -> None:
    classes, english = read_wordnet(wordnet)
    chinese = chinese_hypernyms(treebanks / "chinese-open-wordnet" / "wn-data-cmn.tab.gz", classes)
    for language, hypernyms in (("zh", chinese), ("en", english)):
        parts: dict[bool, list[Tree]] = {False: [], True: []}
        for path in sorted(treebanks.glob(f"ud-{language}-*/*.conllu.gz")):
            parts[path.name.startswith(HELD_OUT[language])] += read_treebank(
                gzip.decompress(path.read_bytes()).decode()
            )
        used = wordfreq.get_frequency_dict(language)
        tables = build_tables(parts[False], {k: v for k, v in hypernyms.items() if k[:-2] in used}, language)
        (SHIPPED / f"{language}.npz").write_bytes(to_bytes(tables))
        print(language, len(parts[False]), "trees;", accuracy(tables, parts[True]), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
