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
MIN_PAUSE_SECONDS = 0.17  # a quiet stretch this long is a pause, not the closure of a consonant
_MIN_TRIM_SECONDS = 0.05  # a shorter stretch at either end of a word is not trimmed off
# A hop is loud if its energy is a margin above the noise floor, with that threshold kept in a range below the peak.
_NOISE_MARGIN_DB = 6
_MIN_BELOW_PEAK_DB, _MAX_BELOW_PEAK_DB = 12, 35
_SYLLABLE_EXPONENT = 0.7  # a word's expected duration grows as this power of its number of syllables
# Roughly one syllable: a group of vowels other than a silent final e, a digit, or a kana, Han or Hangul character.
_SYLLABLE = re.compile(r"[aeiouyà-ü]+(?<![^aeiouyl]e\b)|[\d\u3040-\u9fff\uac00-\ud7af]")


def _speech_range(loud: np.ndarray, hop_times: np.ndarray) -> tuple[int, int]:
    """The range of a word's hops that is speech: of the stretches between pauses, the one with the most loud hops."""
    loud_hops = np.flatnonzero(loud)
    if not len(loud_hops):
        return 0, len(loud)
    stretches = np.split(loud_hops, np.flatnonzero(np.diff(hop_times[loud_hops]) > MIN_PAUSE_SECONDS) + 1)
    longest = max(stretches, key=len)
    start, end = int(longest[0]), int(longest[-1]) + 1
    trim_start = hop_times[start] - hop_times[0] > _MIN_TRIM_SECONDS
    trim_end = hop_times[-1] - hop_times[end - 1] > _MIN_TRIM_SECONDS
    return start if trim_start else 0, end if trim_end else len(loud)


def measure_prosody(words: Sequence[Word], contour: Contour, hop_times: np.ndarray) -> list[Word]:
    """Trim each word's times to its speech, and give it raw prosodic features for `normalize_prosody`.

    Pitch is in semitones above 100 Hz, energy in decibels, and duration in log seconds, adjusted for the number of
    syllables. `hop_times` is the time at which each hop of the contour starts.
    """
    noise_floor, peak = np.quantile(contour.energy, [0.05, 0.95])
    threshold = max(peak - _MAX_BELOW_PEAK_DB, min(noise_floor + _NOISE_MARGIN_DB, peak - _MIN_BELOW_PEAK_DB))
    loud = contour.energy > threshold
    semitones = 12 * np.log2(contour.pitch / 100)
    measured = []
    for word in words:
        assert word.start is not None and word.end is not None
        first_hop = min(int(hop_times.searchsorted(word.start - HOP_SECONDS / 2)), len(hop_times) - 1)
        end_hop = max(int(hop_times.searchsorted(word.end - HOP_SECONDS / 2)), first_hop + 1)
        start_offset, end_offset = _speech_range(loud[first_hop:end_hop], hop_times[first_hop:end_hop])
        speech_start, speech_end = first_hop + start_offset, first_hop + end_offset
        start = word.start if speech_start == first_hop else float(hop_times[speech_start])
        end = word.end if speech_end == end_hop else float(hop_times[speech_end - 1]) + HOP_SECONDS
        pitch = [p for p in semitones[speech_start:speech_end].tolist() if not math.isnan(p)]
        energy = contour.energy[speech_start:speech_end].tolist()
        syllables = max(1, len(_SYLLABLE.findall(word.text.lower())))
        log_duration = math.log(max(speech_end - speech_start, 2) * HOP_SECONDS / syllables**_SYLLABLE_EXPONENT)
        pitch_features = _min_mean_max(pitch) if len(pitch) > 1 else (None, None, None)
        prosody = Prosody._make((*pitch_features, *_min_mean_max(energy), log_duration))
        measured.append(Word(word.text, round(start, 3), round(max(start, end), 3), word.confidence, prosody))
    return measured


def _min_mean_max(values: list[float]) -> tuple[float, float, float]:
    return min(values), sum(values) / len(values), max(values)


def normalize_prosody(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Express prosody in standard deviations about each speaker's mean.

    It is valid to normalize the result again, after diarization has divided one speaker into several.
    """
    prosody_by_speaker: dict[str | None, list[Prosody]] = defaultdict(list)
    for sentence in sentences:
        prosody_by_speaker[sentence.speaker] += [word.prosody for word in sentence.words if word.prosody]
    normalized = {}  # for each speaker, an iterator over the results in word order
    for speaker, features in prosody_by_speaker.items():
        table = np.array(features, float).reshape(-1, len(Prosody._fields))
        # The three pitch columns are standardized by the statistics of `pitch_mean`, the three energy columns by those
        # of `energy_mean`, and the duration by its own.
        for columns, reference_column in ((slice(0, 3), 1), (slice(3, 6), 4), (slice(6, 7), 6)):
            if len(values := table[~np.isnan(table[:, reference_column]), reference_column]):
                table[:, columns] = (table[:, columns] - values.mean()) / max(values.std(), 1e-3)
        normalized[speaker] = (Prosody(*(None if math.isnan(x) else x for x in row.tolist())) for row in table.round(2))  # type: ignore[arg-type]
    return [
        replace(s, words=tuple(w._replace(prosody=next(normalized[s.speaker])) if w.prosody else w for w in s.words))
        for s in sentences
    ]
