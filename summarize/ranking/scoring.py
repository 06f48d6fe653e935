"""The default sentence score: equation 1's parts, the walk and more features under fitted weights, then priors."""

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
# Reasoned priors, as factors on a sentence's score: the labelled sets have no confidences and no classroom logistics.
LOGISTICS_FACTOR, QUESTION_FACTOR, FRAGMENT_FACTOR, DOUBT_POWER = 0.4, 0.5, 0.6, 2.0
DOUBT_MARGIN = 0.04  # only a sentence this far below its lecture's mean confidence is held back
AVERAGE = 0.3  # the model gives the difference from a lecture's average chance of being picked, which is about this


def priors(analysis: Analysis) -> np.ndarray:
    """Factors for what the fitted model can't know: logistics, the audience's questions, doubtful hearing."""
    tokens = analysis.tokens
    said = (to_script(sentence.text.lower()) for sentence in tokens.sentences)
    found = list(map(LOGISTICS.search, said))
    about_the_subject = tokens.per_sentence(analysis.keyness >= 0.5) >= 3
    logistics = np.array([match is not None for match in found]) & ~about_the_subject
    weight = tokens.is_word * (1 + tokens.is_content)
    sureness = (tokens.per_sentence(tokens.confidence * weight) + 1) / (tokens.per_sentence(weight) + 1)
    usual = tokens.lecture_mean(sureness, tokens.sizes)
    questions = np.array([sentence.audience_question for sentence in tokens.sentences])
    return (
        LOGISTICS_FACTOR**logistics
        * QUESTION_FACTOR**questions
        * (sureness / (usual - DOUBT_MARGIN).clip(0.1)).clip(max=1) ** DOUBT_POWER
    )


def kinds(features: Features) -> list[np.ndarray]:
    """Meetings, lectures and Chinese each adjust the shared weights."""
    return [features["turn_dialogue"], 1 - features["turn_dialogue"], features["chinese"]]


def weigh(analysis: Analysis, model: Tables, features: Features, cues: CueWords) -> np.ndarray:
    """For each sentence, about the chance that a person would pick it."""
    min_words = analysis.tokens.by_sentence(lambda language: language.min_sentence_words)
    fragment = (analysis.tokens.sizes < min_words) | (features["structure"] < 0.5)
    probs = AVERAGE + linear.predict(model, features, kinds(features), cues)
    probs = np.logaddexp(0, 20 * probs) / 20  # kept above 0
    return probs * priors(analysis) * FRAGMENT_FACTOR**fragment


def default_scores(analysis: Analysis) -> np.ndarray:
    return weigh(analysis, shipped("sentences"), *sentence_features(analysis))
