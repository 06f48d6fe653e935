"""What the encoder's adapter says of each sentence and word piece, and the record that holds a lecture's encoding.

An adapter is a copy of some of the encoder's layers, fine-tuned by LoRA (Hu et al. 2022). It reads one sentence at a
time. Its outputs, the signals, are log odds, and features of the models that see a whole lecture.
"""

from typing import NamedTuple

import numpy as np

from summarize.models.pretrained import VECTOR_WIDTH

CHATTER_KINDS = ("logistics", "recap", "board", "audience", "aside", "rejected")
SENTENCE_SIGNALS = (
    "in_point",  # it helps to state an idea that a student should remember
    "opens_point",
    "closes_point",
    "needs_context",  # as a passage's first sentence, it can't be understood
    "obscure",  # nor can it after the passage's earlier sentences, as when it points at the board
    "unfinished",  # a passage that ends with it breaks off
    "in_definition",
    "in_overview",
    "opens_chapter",
    *CHATTER_KINDS,
)
TOPIC_SIGNALS = (  # of a word piece
    "term",  # it is part of a key term
    "defined",  # of a term that is being defined
    "title",  # its word is in the editor's title for the chapter
    "heading",  # it is part of a phrase that reads as the chapter's heading
    "abstract",  # its word is in the editor's abstract of the lecture
)
PIECE_SIGNALS = (*TOPIC_SIGNALS, "keep")  # one who shortens the sentence keeps it; only `KEEPING_ADAPTERS` give this
_NO_VECTORS = np.zeros((0, VECTOR_WIDTH), np.float16)


class EncodedLecture(NamedTuple):
    """The encoder's outputs for the sentences of a lecture, in float16."""

    encoder: str  # only vectors of one encoder can be compared
    vectors: np.ndarray  # [sentences, VECTOR_WIDTH], of unit length
    sentence_signals: np.ndarray  # [sentences, SENTENCE_SIGNALS]
    piece_signals: np.ndarray  # [word pieces, PIECE_SIGNALS]
    piece_ends: np.ndarray  # each piece's end, counted as by `sentence_positions`
    passage_vectors: np.ndarray = _NO_VECTORS  # of the `search_passages`; only the multilingual encoder gives them

    @classmethod
    def blank(cls, encoder: str, sentences: int, pieces: int) -> "EncodedLecture":
        shapes = (sentences, VECTOR_WIDTH), (sentences, len(SENTENCE_SIGNALS)), (pieces, len(PIECE_SIGNALS))
        vectors, by_sentence, by_piece = (np.zeros(shape, np.float16) for shape in shapes)
        return cls(encoder, vectors, by_sentence, by_piece, np.zeros(pieces, np.int32))

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored. `EncodedLecture(encoder, **arrays)` reads it back."""
        return {name: value for name, value in self._asdict().items() if name != "encoder"}

    def signals_at(self, positions: np.ndarray) -> np.ndarray:
        """The signals of the pieces that hold these characters, which are counted as by `sentence_positions`."""
        return self.piece_signals[self.piece_ends.searchsorted(positions, "right")]
