"""The course's main topics, as its page shows them."""

from collections.abc import Callable

import numpy as np

from summarize.notes import Topic
from summarize.topics.model import TopicModel

TOPICS_SHOWN = 12
MIN_TREATED_SHARE = 0.1  # of a lecture's terms; a topic with less isn't counted for it
TERMS_PER_TOPIC = 3


def main_topics(
    model: TopicModel,
    chapter_lectures: np.ndarray,
    lecture_count: int,
    term_weights: np.ndarray,
    spell: Callable[[int], str],
) -> list[Topic]:
    """The largest topics, titled by their key terms, and ordered by the lecture in which each has its highest share.

    `chapter_lectures` has each chapter's lecture, `term_weights` each term's importance, and `spell` gives its text.
    """
    topic_of_term = model.topic_of_term.cpu().numpy()
    shares = np.zeros((lecture_count, topic_of_term.shape[1]))
    np.add.at(shares, chapter_lectures, (model.by_chapter.matrix() @ model.topic_of_term).cpu().numpy())
    shares /= shares.sum(1, keepdims=True) + 1e-9
    # Every lecture treats its own largest topic, which is therefore shown.
    treats = (shares >= MIN_TREATED_SHARE) | ((shares == shares.max(1, keepdims=True)) & (shares > 0))
    shares = shares * treats
    by_size = np.argsort(-(shares**2).sum(0).round(6), kind="stable").tolist()
    largest = [topic for topic in by_size[:TOPICS_SHOWN] if treats[:, topic].any()]
    for lecture in range(lecture_count):
        if treats[lecture].any() and not treats[lecture, largest].any():
            largest.append(int(shares[lecture].argmax()))
    topics = []
    for topic in sorted(largest, key=lambda topic: shares[:, topic].argmax()):
        term_scores = term_weights * topic_of_term[:, topic] ** 2
        best = np.argsort(-term_scores.round(6), kind="stable")[:TERMS_PER_TOPIC]
        topics.append(Topic(", ".join(map(spell, best.tolist())), shares[:, topic].round(3).tolist()))
    return topics
