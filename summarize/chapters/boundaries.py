"""Choosing chapter boundaries: a fitted network gives each block a probability, and chapters start at its peaks."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from summarize.chapters.evidence import BoundaryEvidence, boundary_evidence, triangular_sum
from summarize.encoder.signals import EncodedLecture
from summarize.models.sequence import SequenceModel
from summarize.tokens import TokenTable

# Lengths are in English words, of which about 150 are said in a minute.
MIN_CHAPTER_WORDS, MAX_CHAPTER_WORDS = 300, 2400  # unless the user gives the number of chapters
SHORT_CHAPTER_WORDS = 100  # if the chapters asked for would average fewer, any sentence may start one
POOLING_RADIUS_WORDS = 130  # boundary probabilities this close are added up
BOUNDARY_THRESHOLD = 0.21  # the pooled probability above which a chapter starts


def choose_starts(evidence: BoundaryEvidence, probs: np.ndarray, count: int | None = None) -> np.ndarray:
    """The first sentences of a lecture's chapters, ascending. `count` is their number, if the user gave one.

    The likeliest boundary is chosen first, and no other may then lie near it.
    """
    total_words = evidence.rows.words.sum()
    position = np.cumsum(evidence.rows.words) - evidence.rows.words
    probs = np.append(0, probs[1:])
    pooled = triangular_sum(probs, position, POOLING_RADIUS_WORDS)
    peaks = pooled + probs
    min_words = MIN_CHAPTER_WORDS if count is None else total_words / count / 4
    words_to_boundary = np.minimum(position, total_words - position)
    chosen = [0]
    while len(chosen) < min(count or len(probs), len(probs)):
        edges = np.append(np.sort(position[chosen]), total_words)
        chapter_words = np.diff(edges)[edges[:-1].searchsorted(position, "right") - 1]  # of each block's chapter
        splits_long_chapter = (chapter_words > MAX_CHAPTER_WORDS) & (words_to_boundary > MAX_CHAPTER_WORDS / 5)
        is_wanted = (pooled > BOUNDARY_THRESHOLD) | splits_long_chapter | (count is not None)
        eligible = is_wanted & (words_to_boundary >= min_words)
        if count is None and not eligible.any():
            break
        # If no block is eligible but `count` needs more, take the one farthest from any boundary.
        priority = np.where(eligible, peaks, -1 / (1 + words_to_boundary))
        priority[chosen] = -np.inf
        chosen.append(int(priority.argmax()))
        words_to_boundary = np.minimum(words_to_boundary, np.abs(position - position[chosen[-1]]))
    return evidence.sentence[sorted(chosen)]


def find_chapters(
    tokens: TokenTable, encoded: Mapping[int, EncodedLecture], model: SequenceModel, count: int | None = None
) -> dict[int, np.ndarray]:
    """The first sentences of the chapters of some lectures, by their numbers. Each lecture must have a sentence."""

    def gather(lecture: int) -> BoundaryEvidence:
        words = tokens.english_words[slice(*tokens.lecture_offsets[lecture : lecture + 2])].sum()
        return boundary_evidence(tokens, lecture, encoded[lecture], words < SHORT_CHAPTER_WORDS * (count or 0))

    _ = tokens.turns, tokens.is_content, tokens.english_words  # cached now, or each thread would compute them
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return {
            lecture: choose_starts(evidence, model.predict(evidence.rows)[0][:, 0], count)
            for lecture, evidence in zip(encoded, pool.map(gather, encoded))
        }
