"""The semantic dependency grammar (Hsieh et al., equations 8 to 10)."""

import numpy as np

from summarize.arrays import find
from summarize.language.parser import chart
from summarize.language.parser.hypernyms import Hypernyms
from summarize.models.tables import Tables, unpack_strings

RULE_WEIGHT = 3.0  # of the PCFG's log probabilities, beside the attachments' weights
_PRIOR = 3.0  # pseudo-counts that pull a pair of hypernyms towards its pair of tags


def pair_keys(sentence: np.ndarray) -> np.ndarray:
    """[2, tokens, tokens]: a key for each ordered pair's hypernyms, and one for its tags."""
    hypernyms, tags = sentence[:, chart.HYPERNYM_COLUMN], sentence[:, chart.TAG_COLUMN]
    return np.stack([(hypernyms[:, None] * 1_000_003 + hypernyms) % 2**32 + 1024, tags[:, None] * 32 + tags])


class Grammar:
    def __init__(self, tables: Tables) -> None:
        self.hypernyms = Hypernyms(tables, unpack_strings(tables["language"])[0])
        self._tables = tables
        self._relations = unpack_strings(tables["relations"])
        self._grow, self._stop = RULE_WEIGHT * tables["grow"], RULE_WEIGHT * tables["stop"]

    def parse(self, sentence: np.ndarray, lexical: bool = True) -> tuple[np.ndarray, list[str]]:
        """Heads and relations in the likeliest tree; without `lexical`, by the PCFG alone."""
        arcs = chart.attachment_scores(sentence, self._tables["attachments"]) * (lexical / 4)
        heads = chart.best_tree(np.ascontiguousarray(sentence[:, chart.TAG_COLUMN]), arcs, self._grow, self._stop)
        labels = chart.label(sentence, heads, self._tables["labels"], len(self._relations))
        return heads, ["root" if head < 0 else self._relations[label] for head, label in zip(heads, labels)]

    def relation_probability(self, sentence: np.ndarray) -> np.ndarray:
        """Equations 9 and 10: C(DR(H(a), H(b))) / C(H(a), H(b)) for a before b, summed over the relations."""
        known, related, together = self._tables["relation_counts"]
        at, seen = find(known, pair_keys(sentence))
        related, together = related[at] * seen, together[at] * seen
        return (related[0] + _PRIOR * (related[1] + 0.1) / (together[1] + 1)) / (together[0] + _PRIOR)

    def concatenation(self, sentence: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Equation 8, B(a, b), with the likeliest tree standing for the sum over trees. Sisters count half."""
        places = np.arange(len(heads))
        linked = (heads[:, None] == places) | (heads == places[:, None])
        return self.relation_probability(sentence) * np.maximum(linked, 0.5 * (heads[:, None] == heads))
