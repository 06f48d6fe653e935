"""The semantic dependency grammar (Hsieh et al., equations 8 to 10)."""

import numpy as np

from summarize.arrays import find
from summarize.language.parser import chart
from summarize.language.parser.hypernyms import Hypernyms
from summarize.models.tables import Tables, unpack_strings

RULE_WEIGHT = 3.0  # the weight of the PCFG's log probabilities, relative to the perceptron's attachment scores
PERCEPTRON_WEIGHT_SCALE = 4  # the perceptrons' weights are multiplied by this and stored as int8
FIRST_HYPERNYM_PAIR_KEY = 1024  # lower keys are those of pairs of tags
_BACKOFF_PSEUDO_COUNTS = 3.0  # these smooth the estimate for a pair of hypernyms towards that for its pair of tags


def pair_keys(sentence: np.ndarray) -> np.ndarray:
    """[2, tokens, tokens]: a key for each ordered pair's hypernyms, and one for its tags."""
    hypernyms, tags = sentence[:, chart.HYPERNYM_COLUMN], sentence[:, chart.TAG_COLUMN]
    hypernym_keys = (hypernyms[:, None] * 1_000_003 + hypernyms) % 2**32 + FIRST_HYPERNYM_PAIR_KEY
    return np.stack([hypernym_keys, tags[:, None] * 32 + tags])


class Grammar:
    """A language's parser and relation probabilities. Its methods take a sentence from `Hypernyms.describe`."""

    def __init__(self, tables: Tables) -> None:
        self.hypernyms = Hypernyms(tables, unpack_strings(tables["language"])[0])
        self._tables = tables
        self._relations = unpack_strings(tables["relations"])
        self._grow, self._stop = RULE_WEIGHT * tables["grow"], RULE_WEIGHT * tables["stop"]

    def parse(self, sentence: np.ndarray, lexical: bool = True) -> tuple[np.ndarray, list[str]]:
        """Heads and relations in the likeliest tree; without `lexical`, by the PCFG alone."""
        arcs = chart.attachment_scores(sentence, self._tables["attachments"]) * (lexical / PERCEPTRON_WEIGHT_SCALE)
        heads = chart.best_tree(np.ascontiguousarray(sentence[:, chart.TAG_COLUMN]), arcs, self._grow, self._stop)
        labels = chart.predict_relations(sentence, heads, self._tables["labels"], len(self._relations))
        return heads, ["root" if head < 0 else self._relations[label] for head, label in zip(heads, labels)]

    def relation_probability(self, sentence: np.ndarray) -> np.ndarray:
        """Equations 9 and 10: C(DR(H(a), H(b))) / C(H(a), H(b)) for a before b, summed over the relations."""
        keys, related, together = self._tables["relation_counts"]
        rows, seen = find(keys, pair_keys(sentence))
        related, together = related[rows] * seen, together[rows] * seen  # [0] is by hypernyms, and [1] by tags
        backoff_counts = _BACKOFF_PSEUDO_COUNTS * (related[1] + 0.1) / (together[1] + 1)
        return (related[0] + backoff_counts) / (together[0] + _BACKOFF_PSEUDO_COUNTS)

    def concatenation(self, sentence: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Equation 8, B(a, b), with the likeliest tree standing for the sum over trees. Siblings count half."""
        positions = np.arange(len(heads))
        linked = (heads[:, None] == positions) | (heads == positions[:, None])
        return self.relation_probability(sentence) * np.maximum(linked, 0.5 * (heads[:, None] == heads))
