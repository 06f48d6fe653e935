"""Turning scores into the order in which sentences enter a summary. One order serves for summaries of every length.

Each function returns a sort key for every sentence. Within a lecture, the lowest key enters first.
"""

import heapq
from itertools import pairwise

import numpy as np

from summarize.analysis import Analysis

REDUNDANCY_PENALTY = 0.3  # the share of its score that a sentence loses if all its bigrams are in the summary already
DUPLICATE_THRESHOLD = 0.7  # a sentence with more than this share of its bigrams in the summary is moved to the back
NEW_CHAPTER_FACTOR = 1.1  # on the score of a sentence whose chapter has none in the summary yet
_GREEDY_WORDS_SHARE = 0.5  # of a lecture's words are selected greedily; the rest follow in order of score


def proportional_by_chapter(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """Sort keys that order each chapter's sentences by score, and summarize all chapters at the same ratio.

    A key is the share of its chapter's words that has been taken at the middle of the sentence.
    """
    sizes = analysis.tokens.sentence_words
    chapter = analysis.chapter_of
    order = np.lexsort((-scores.round(9), chapter))
    words_before = np.cumsum(sizes[order]) - sizes[order]
    midpoint = words_before - words_before[analysis.chapter_starts][chapter] + sizes[order] / 2
    keys = np.empty(len(order))
    keys[order] = midpoint / np.bincount(chapter, sizes).clip(1)[chapter]
    return keys


def greedy_sort_keys(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """Sort keys from greedy selection, which penalizes bigrams already in the summary and favours new chapters."""
    tokens = analysis.tokens
    token = np.flatnonzero(tokens.is_word & ~tokens.is_filler)
    lemma = tokens.lemma[token]
    sentence = tokens.sentence[token]
    same_sentence = sentence[1:] == sentence[:-1]
    bigrams = (lemma[:-1] * len(tokens.lemmas) + lemma[1:])[same_sentence].tolist()
    bigram_offsets = sentence[1:][same_sentence].searchsorted(np.arange(len(scores) + 1))
    base_scores = scores.round(5).tolist()
    sizes = tokens.sentence_words.tolist()
    chapter = analysis.chapter_of.tolist()
    keys = 2 - scores.round(5) / (1 + scores.max())  # from 1 to 2; a selected sentence gets a key below 1
    for first, end in pairwise(tokens.lecture_offsets.tolist()):
        summary_bigrams = set[int]()
        covered_chapters = set[int]()
        heap = [(-base_scores[i] * NEW_CHAPTER_FACTOR, i) for i in range(first, end)]
        heapq.heapify(heap)
        words_left = _GREEDY_WORDS_SHARE * sum(sizes[first:end])
        selected = 0
        # Scores only fall as the summary grows, so those in the heap are upper bounds, and only the top needs updating.
        while heap and words_left > 0:
            negated_bound, i = heapq.heappop(heap)
            sentence_bigrams = bigrams[bigram_offsets[i] : bigram_offsets[i + 1]]
            overlap = sum(bigram in summary_bigrams for bigram in sentence_bigrams) / max(1, len(sentence_bigrams))
            chapter_factor = 1 if chapter[i] in covered_chapters else NEW_CHAPTER_FACTOR
            score = base_scores[i] * (1 - REDUNDANCY_PENALTY * overlap) * chapter_factor
            if overlap > DUPLICATE_THRESHOLD:
                keys[i] += 1  # behind every other sentence
            elif score < -negated_bound and heap and score < -heap[0][0]:
                heapq.heappush(heap, (-score, i))
            else:
                summary_bigrams.update(sentence_bigrams)
                covered_chapters.add(chapter[i])
                keys[i] = selected / (end - first)
                words_left -= sizes[i]
                selected += 1
    return keys
