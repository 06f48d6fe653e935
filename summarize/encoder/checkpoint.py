"""The pretrained sentence encoders, and reading their files."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from asr.errors import RunError, cause
from asr.hub import cached_files, damaged_download
from asr.langid import guess_language
from asr.transcript import Transcript
from summarize.models.pretrained import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

MAX_SENTENCE_TOKENS = 128  # the rest of a longer sentence is ignored, as it was when the encoders were trained
_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class WordPieces(NamedTuple):
    """A tokenized sentence, from its opening token to its closing one."""

    ids: list[int]
    ends: list[int]  # in characters; the closing token's is past the end of the text


def encoder_for(transcript: Transcript) -> str:
    """The encoder for a lecture's language. The English one is twice as fast, and a fifth of the download."""
    language = transcript.language or guess_language(" ".join(sentence.text for sentence in transcript.sentences))
    return ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER


def _encodable(text: str) -> str:
    """The text with each lone surrogate, which the tokenizer refuses, replaced."""
    return text.encode(errors="replace").decode()


class EncoderFiles:
    """An encoder's files, which are downloaded if they aren't cached. Tensors are read as they are asked for."""

    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self.name = name
        try:
            self._paths = cached_files(name, _FILES, say)
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
            raise RunError(f"{name} is not cached, and could not be downloaded: {cause(error)}") from None
        try:
            config = json.loads(self._paths["config.json"].read_bytes())
            self.layers, self.heads = config["num_hidden_layers"], config["num_attention_heads"]
            self._tensors = safe_open(self._paths["model.safetensors"], "np")
        except (ValueError, KeyError, SafetensorError):
            raise self._damage() from None

    def _damage(self) -> RunError:
        cache: Path = self._paths["config.json"].parents[2]
        return RunError(f"the download of {self.name} is damaged; delete {cache} and run again")

    def verify(self) -> None:
        """Check the files against their checksums, which takes up to a second."""
        if damaged_download(self._paths.values()):
            raise self._damage()

    def _read_tokenizer(self, edit: Callable[[str], str] = str) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_str(edit(self._paths["tokenizer.json"].read_text("utf-8")))
        except Exception:  # it raises no narrower class
            raise self._damage() from None
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_SENTENCE_TOKENS)
        return tokenizer

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return self._read_tokenizer()

    def tokenize(self, texts: Sequence[str]) -> list[WordPieces]:
        """Tokenize one text at a time, since a batch would start a pool of threads that outlasts the call."""
        encodings = (self._tokenizer.encode(_encodable(text)) for text in texts)
        return [
            WordPieces(encoding.ids, [*(end for _, end in encoding.offsets[:-1]), len(text) + 1])
            for text, encoding in zip(texts, encodings)
        ]

    def query_ids(self, text: str) -> list[int]:
        """One text's token ids.

        Indexing the multilingual vocabulary takes a second, so only the pieces that are in the text are indexed.
        """
        if self.name != MULTILINGUAL_ENCODER:
            return self.tokenize([text])[0].ids
        ids = list[int]()

        def narrowed(content: str) -> str:
            config = json.loads(content) | {"added_tokens": []}
            model, vocabulary = config["model"], config["model"]["vocab"]
            model["vocab"] = vocabulary[: model["unk_id"] + 1]  # the special tokens
            normalized = Tokenizer.from_str(json.dumps(config)).normalizer.normalize_str(_encodable(text))
            marked = "▁" + "▁".join(normalized.split())
            ids.extend(i for i, (piece, _) in enumerate(vocabulary) if i <= model["unk_id"] or piece in marked)
            model["vocab"] = [vocabulary[i] for i in ids]
            return json.dumps(config)

        return [ids[i] for i in self._read_tokenizer(narrowed).encode(_encodable(text)).ids]

    def tensor(self, name: str) -> np.ndarray:
        return self._tensors.get_tensor(name)

    def embed(self, token_ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The sum of BERT's three embeddings. Only the rows in use are read, since the table takes up to 380 MB."""
        distinct, inverse = np.unique(token_ids, return_inverse=True)
        table = self._tensors.get_slice("embeddings.word_embeddings.weight")
        words = np.concatenate([table[row : row + 1] for row in distinct.tolist()])
        return words[inverse] + self._position_embeddings[positions]

    @cached_property
    def _position_embeddings(self) -> np.ndarray:
        first_segment = self.tensor("embeddings.token_type_embeddings.weight")[0]
        return self.tensor("embeddings.position_embeddings.weight") + first_segment
