"""Topic segmentation: a fitted model weighs each place's evidence, and chapters start where the result gathers."""

from itertools import pairwise

import numpy as np

from summarize.network import predict, sigmoid
from summarize.places import LONGEST, SHORTEST, Places, pooled
from summarize.tables import Tables
from summarize.text import Text

REACH = 0.25  # the share of an average chapter within which the evidence for a boundary is pooled
THRESHOLD = 0.3  # the pooled chance that starts a chapter


def choose(chances: np.ndarray, position: np.ndarray, total: int, count: int | None) -> list[int]:
    """The places that start chapters, the surest first, each using up the evidence around it."""
    chances, chosen = chances.copy(), [0]
    chances[0] = 0
    reach = REACH * (total + 1) / (count or chances.sum() + 1)
    shortest = SHORTEST if count is None else total / count / 4
    room = np.minimum(position, total - position).astype(float)  # words to the nearest boundary
    while len(chosen) < min(count or len(chances), len(chances)):
        mass = pooled(chances, position, reach)
        edges = np.append(np.sort(position[chosen]), total)
        crowded = np.diff(edges)[edges[:-1].searchsorted(position, "right") - 1] > LONGEST
        wanted = (room >= shortest) & ((mass > THRESHOLD) | (crowded & (room > LONGEST / 6)) | (count is not None))
        if count is None and not wanted.any():
            break
        merit = np.where(wanted, mass + pooled(chances, position, reach / 8), -1 / (1 + room))
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
        distance = np.abs(position - position[chosen[-1]])
        room = np.minimum(room, distance)
        chances = chances * np.clip(distance / reach - 0.5, 0.02, 1)
    return sorted(chosen)


def find_chapters(text: Text, places: Places, model: Tables, count: int | None = None) -> np.ndarray:
    """The first sentence of every chapter of the course."""
    chances = sigmoid(predict(model, places.features, places.cues)[:, 0])
    before = np.concatenate([[0], np.cumsum(text.sizes)])
    firsts = []
    for start, end in pairwise(np.unique(text.lecture_offsets)):
        own = slice(*places.sentence.searchsorted([start, end]))
        position = before[places.sentence[own]] - before[start]
        firsts.append(places.sentence[own][choose(chances[own], position, before[end] - before[start], count)])
    return np.concatenate(firsts)
