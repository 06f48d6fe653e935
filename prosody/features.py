"""Each word's pitch, energy and duration, and their normalization for the speaker."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from asr.transcript import SAMPLE_RATE, Prosody, Sentence, Word
from prosody.contour import HOP_SAMPLES, Contour

HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
MIN_PAUSE_SECONDS = 0.17  # seconds; a quiet stretch this long is a pause, not the closure of a consonant
_SYLLABLE = re.compile(r"[aeiouyà-ü]+(?<![^aeiouyl]e\b)|[\d\u3040-\u9fff\uac00-\ud7af]")


def trim(loud: np.ndarray, clock: np.ndarray) -> tuple[int, int]:
    """The part of a word's hops that is speech: of the stretches between pauses, the one with most sound."""
    hops = np.flatnonzero(loud)
    if not len(hops):
        return 0, len(loud)
    longest = max(np.split(hops, np.flatnonzero(np.diff(clock[hops]) > MIN_PAUSE_SECONDS) + 1), key=len)
    start, end = int(longest[0]), int(longest[-1]) + 1
    return start if clock[start] - clock[0] > 0.05 else 0, end if clock[-1] - clock[end - 1] > 0.05 else len(loud)


def measure_prosody(words: Sequence[Word], contour: Contour, clock: np.ndarray) -> list[Word]:
    """Trim each word to its speech, and give it raw features: semitones, decibels, and log seconds a syllable.

    `clock` is the time at which each hop of the contour starts.
    """
    floor, peak = np.quantile(contour.energy, [0.05, 0.95])
    loud = contour.energy > max(peak - 35, min(floor + 6, peak - 12))
    semitones = 12 * np.log2(contour.pitch / 100)
    measured = []
    for word in words:
        assert word.start is not None and word.end is not None
        first = min(int(clock.searchsorted(word.start - HOP_SECONDS / 2)), len(clock) - 1)
        last = max(int(clock.searchsorted(word.end - HOP_SECONDS / 2)), first + 1)
        a, b = trim(loud[first:last], clock[first:last])
        start = word.start if a == 0 else float(clock[first + a])
        end = word.end if first + b == last else float(clock[first + b - 1]) + HOP_SECONDS
        pitch = [p for p in semitones[first + a : first + b].tolist() if not math.isnan(p)]
        energy = contour.energy[first + a : first + b].tolist()
        syllables = max(1, len(_SYLLABLE.findall(word.text.lower())))
        pace = math.log(max(b - a, 2) * HOP_SECONDS / syllables**0.7)
        said = Prosody._make((*(_spread(pitch) if len(pitch) > 1 else (None, None, None)), *_spread(energy), pace))
        measured.append(Word(word.text, round(start, 3), round(max(start, end), 3), word.confidence, said))
    return measured


def _spread(values: list[float]) -> tuple[float, float, float]:
    return min(values), sum(values) / len(values), max(values)


def normalize_prosody(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Express prosody in standard deviations about each speaker's mean.

    Doing so again, for finer speakers, is sound.
    """
    rows: dict[str | None, list[Prosody]] = defaultdict(list)
    for sentence in sentences:
        rows[sentence.speaker] += [word.prosody for word in sentence.words if word.prosody]
    scaled = {}
    for speaker, features in rows.items():
        table = np.array(features, float).reshape(-1, len(Prosody._fields))
        for columns, mean in ((slice(0, 3), 1), (slice(3, 6), 4), (slice(6, 7), 6)):
            if len(known := table[~np.isnan(table[:, mean]), mean]):
                table[:, columns] = (table[:, columns] - known.mean()) / max(known.std(), 1e-3)
        scaled[speaker] = (Prosody(*(None if math.isnan(x) else x for x in row.tolist())) for row in table.round(2))  # type: ignore[arg-type]
    return [
        replace(s, words=tuple(w._replace(prosody=next(scaled[s.speaker])) if w.prosody else w for w in s.words))
        for s in sentences
    ]
