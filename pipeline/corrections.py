"""Taking a user's corrections from an edited output back into the transcript."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from asr.documents import caption_text, read_document
from asr.text import join, units, word_spans
from asr.transcript import InputError, Sentence, Transcript, Word


def _words(sentence: Sentence) -> tuple[Word, ...]:
    return sentence.words or tuple(Word(sentence.text[a:b]) for a, b in word_spans(sentence.text))


def edited_text(path: Path, original: Transcript) -> str:
    """The text of an edited output. In JSON, a correction may be in a sentence's text or in its words."""
    before = [sentence.text for sentence in original.sentences]
    if path.suffix == ".json":
        untouched, sentences = set(before), read_document(path).sentences
        text = " ".join(join(w.text for w in s.words) if s.words and s.text in untouched else s.text for s in sentences)
    else:
        text = caption_text(path)
    old, new = Counter(units(" ".join(before))), Counter(units(text))
    if 2 * (old & new).total() < max(old.total(), new.total()):
        raise InputError("less than half of it matches the transcript")
    return text


def _changes(words: Sequence[Word], text: str) -> Iterator[tuple[int, int, str]]:
    """Runs of words, and the text that replaces each. It compares letters, as Chinese may be cut another way now."""
    owner = [i for i, word in enumerate(words) for character in word.text if not character.isspace()]
    places = [i for i, character in enumerate(text) if not character.isspace()]
    old = "".join("".join(word.text.split()) for word in words)
    new = "".join(text.split())
    starts: dict[int, int] = {}  # for each word left as it was, where it begins in the new text
    for block in Levenshtein.opcodes(old, new, score_hint=64).as_matching_blocks():
        a, b, end = block.a, block.b, block.a + block.size
        for at in range(a, end):
            size = len("".join(words[owner[at]].text.split()))
            if (at == 0 or owner[at - 1] != owner[at]) and at + size <= end:
                starts[owner[at]] = places[b + at - a]
    whole = {a for a, _ in word_spans(text)} | {b for _, b in word_spans(text)}
    last, position = -1, 0
    for i, start in (*starts.items(), (len(words), len(text))):
        if i < len(words) and words[i].text.isascii() and not {start, start + len(words[i].text)} <= whole:
            continue  # it has become part of a longer word
        if i > last + 1 or text[position:start].strip():
            yield last + 1, i, text[position:start]
        last = i
        position = start + (len(words[i].text) if i < len(words) else 0)


def corrected(transcript: Transcript, versions: Sequence[str]) -> Transcript:
    """Apply what each edited version changes, later ones over earlier.

    New words share the time of those they replace.
    """
    owned = [(number, word) for number, sentence in enumerate(transcript.sentences) for word in _words(sentence)]
    words = [word for _, word in owned]
    now: dict[int, list[Word]] = {}
    for version in versions if words else ():
        for first, end, text in _changes(words, version):
            if first == end:  # only added: it joins its neighbour
                text = join([words[first - 1].text, text.strip()] if first else [text.strip(), words[0].text])
                first, end = (first - 1, end) if first else (0, 1)
            new = [text[a:b] for a, b in word_spans(text)]
            start = words[first].start
            stop = words[end - 1].end
            sure = None if words[first].confidence is None else 1.0
            edges = [
                None if start is None or stop is None else round(start + (stop - start) * n / max(1, len(new)), 3)
                for n in range(len(new) + 1)
            ]
            now |= {i: [] for i in range(first, end)}
            now[first] = [Word(word, a, b, sure, words[first].prosody) for word, a, b in zip(new, edges, edges[1:])]
    changed: dict[int, list[Word]] = defaultdict(list)
    touched = {owned[i][0] for i in now}
    for i, (number, word) in enumerate(owned):
        if number in touched:
            changed[number] += now.get(i, [word])
    sentences = (
        replace(s, text=join(word.text for word in changed[n]), words=tuple(changed[n]) if s.words else ())
        if n in touched
        else s
        for n, s in enumerate(transcript.sentences)
        if n not in touched or changed[n]
    )
    return replace(transcript, sentences=tuple(sentences))
