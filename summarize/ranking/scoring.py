"""The priors on a sentence's score, and the linear model that scores the sentences of meetings."""

import re

import numpy as np

from asr.language import to_script
from summarize.analysis import Analysis
from summarize.language import WORDS
from summarize.models import linear
from summarize.models.features import CueWords, Features
from summarize.models.tables import Tables, shipped
from summarize.ranking.features import sentence_features

LOGISTICS = re.compile(WORDS.logistics)
# Factors on a sentence's score. They are reasoned priors, not fitted: the labelled sets have no confidences and no
# classroom logistics.
LOGISTICS_FACTOR = 0.4
QUESTION_FACTOR = 0.5  # for a question from the audience
LISTENER_FACTOR = 0.02  # for anything else that the audience of a lecture says, which may be wrong
FRAGMENT_FACTOR = 0.6
LOW_CONFIDENCE_EXPONENT = 2.0  # on a sentence's confidence relative to its lecture's
LOW_CONFIDENCE_MARGIN = 0.04  # only a sentence this far below its lecture's mean confidence is penalized

# A sentence with this many tokens of this keyness is about the subject, even if it matches `LOGISTICS`.
MIN_ON_TOPIC_TOKENS, MIN_ON_TOPIC_KEYNESS = 3, 0.5
FRAGMENT_THRESHOLD = 0.5  # a sentence with a lower b(S) is a fragment
MEAN_SELECTION_PROB = 0.3  # about a lecture's mean probability of being picked; the model predicts the difference


def prior_factors(analysis: Analysis) -> np.ndarray:
    """For each sentence, the product of its factors for classroom logistics, audience questions and low confidence."""
    tokens = analysis.tokens
    texts = (to_script(sentence.text.lower()) for sentence in tokens.sentences)
    mentions_logistics = np.array([LOGISTICS.search(text) is not None for text in texts])
    is_on_topic = tokens.per_sentence(analysis.keyness >= MIN_ON_TOPIC_KEYNESS) >= MIN_ON_TOPIC_TOKENS
    is_logistics = mentions_logistics & ~is_on_topic
    is_question = np.array([sentence.audience_question for sentence in tokens.sentences])
    weight = tokens.is_word * (1 + tokens.is_content)  # content words count double
    confidence = (tokens.per_sentence(tokens.confidence * weight) + 1) / (tokens.per_sentence(weight) + 1)
    lecture_confidence = tokens.lecture_mean(confidence, tokens.sentence_words)
    relative_confidence = (confidence / (lecture_confidence - LOW_CONFIDENCE_MARGIN).clip(0.1)).clip(max=1)
    speaker_factors = np.where(is_question, QUESTION_FACTOR, LISTENER_FACTOR**tokens.turns.is_listener)
    return LOGISTICS_FACTOR**is_logistics * speaker_factors * relative_confidence**LOW_CONFIDENCE_EXPONENT


def sentence_kinds(features: Features) -> list[np.ndarray]:
    """Masks for the sentences of meetings, of lectures and in Chinese. Each kind adjusts the model's shared weights."""
    return [features["turn_dialogue"], 1 - features["turn_dialogue"], features["chinese"]]


def model_scores(analysis: Analysis, model: Tables, features: Features, cues: CueWords) -> np.ndarray:
    """Score each sentence by `model` and the priors: roughly the probability that a person picks it for a summary."""
    min_words = analysis.tokens.by_sentence(lambda language: language.min_sentence_words)
    is_fragment = (analysis.tokens.sentence_words < min_words) | (features["structure"] < FRAGMENT_THRESHOLD)
    probs = MEAN_SELECTION_PROB + linear.predict(model, features, sentence_kinds(features), cues)
    probs = np.logaddexp(0, 20 * probs) / 20  # a softplus, to keep them above 0
    return probs * analysis.cached(prior_factors) * FRAGMENT_FACTOR**is_fragment


def meeting_scores(analysis: Analysis) -> np.ndarray:
    """Each sentence's score by the shipped model."""
    return model_scores(analysis, shipped("meetings"), *analysis.cached(sentence_features))
