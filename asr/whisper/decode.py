"""Greedy decoding of a batch of encoded windows."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from asr.whisper.align import attention_map, token_edges
from asr.whisper.backends.interface import HEAD_DIM, Array
from asr.whisper.checkpoint.assets import languages_of, tokenizer_for
from asr.whisper.model import Model, spoken_frames

MAX_PROMPT = 200  # tokens; the rest of the decoder's 448 positions are for the speech
LOOP_TOKENS = 32  # so many tokens that repeat with one period, at least four times over, are a loop
GPU_STRIDE = 8  # steps between two looks at the tokens
_PREFILL = 32  # prompt tokens fed at a time


@dataclass(frozen=True)
class Request:
    samples: np.ndarray  # up to 30 s
    language: str | None = None  # None: as the model hears it
    prompt: Callable[[str], str] | None = None  # text that seems to come before the window, by language
    no_repeats: bool = False  # forbid any run of four tokens that was said already


@dataclass(frozen=True)
class Decoded:
    tokens: list[int]
    probs: np.ndarray
    edges: np.ndarray  # seconds into the window: each token's start, then the last one's end
    language: str
    languages: dict[str, float]  # the likeliest, with their probabilities
    no_speech_prob: float
    looped: bool

    @property
    def finite(self) -> bool:
        """False if the arithmetic overflowed or met a NaN, in which case the tokens mean nothing."""
        return math.isfinite(self.probs.sum() + self.no_speech_prob)


def loops(tokens: Sequence[int]) -> bool:
    for period in range(1, len(tokens) // 4 + 1):
        span = max(LOOP_TOKENS, 4 * period)
        may_loop = span <= len(tokens) and tokens[-1] == tokens[-1 - period]
        if may_loop and tokens[period - span :] == tokens[-span:-period]:
            return True
    return False


class Decoder:
    """Encode windows with `add`, then `finish` them together.

    A step reads and writes only preallocated arrays, so on CUDA it is captured as a graph for each batch size and
    span, and the host looks at the tokens every `stride` steps. Live windows are kept in the first rows.
    """

    def __init__(self, model: Model, stride: int | None = None) -> None:
        self.model = model
        backend = self._backend = model.backend
        words = self._tokenizer = tokenizer_for(model.shape)
        self._stride = stride or (GPU_STRIDE if backend.on_gpu else 1)
        self._requests: list[Request] = []
        self._replays: dict[tuple[int, int], Callable[[], None] | None] = {}
        rows, positions, integer = model.rows, model.shape.positions, backend.xp.int64
        self._index = backend.arange(max(rows, positions))
        self._window = backend.arange(rows)  # which request each row holds
        self._position = backend.zeros(rows, dtype=integer)
        self._tokens = backend.zeros(rows + 1, positions, dtype=integer)  # the last is for spare rows
        self._chances = backend.zeros(rows + 1, positions)
        self._queries = backend.zeros(
            rows + 1, positions, len(model.shape.alignment_heads), HEAD_DIM, dtype=backend.dtype
        )
        self._banned = backend.zeros(rows, words.eot + 1)
        self._never = backend.zeros(words.eot + 1)
        self._never[list(words.non_speech_tokens)] = -math.inf

    def add(self, requests: Sequence[Request]) -> None:
        self.model.encode([request.samples for request in requests], len(self._requests))
        self._requests += requests

    def _listen(self, count: int) -> tuple[list[dict[str, float]], list[float]]:
        """Each window's likeliest languages and its chance of holding no speech, from the first token alone."""
        words, backend, shape = self._tokenizer, self._backend, self.model.shape
        start = backend.zeros(count, 1, dtype=backend.xp.int64)
        logits = self.model.logits(self.model.decode(start + words.sot, start, 1)[0][:, 0])
        no_speech_probs = backend.softmax(logits[:, : shape.vocabulary])[:, words.no_speech].tolist()
        if not shape.languages:
            return [{"en": 1.0}] * count, no_speech_probs
        codes = languages_of(shape)
        probs = backend.softmax(logits[:, words.sot + 1 : words.sot + 1 + len(codes)]).tolist()
        return [dict(Counter(dict(zip(codes, row))).most_common(4)) for row in probs], no_speech_probs

    def _prefix(self, request: Request, language: str) -> list[int]:
        words = self._tokenizer
        text = request.prompt(language) if request.prompt else ""
        before = [words.sot_prev, *words.encoding.encode_ordinary(" " + text)[:MAX_PROMPT]] if text else []
        task = [words.to_language_token(language), words.transcribe] if self.model.shape.languages else []
        return [*before, words.sot, *task, words.no_timestamps]

    def _prefill(self, prefixes: list[list[int]]) -> None:
        """Feed all but the last token of each prefix. Shorter rows feed padding, which later steps overwrite."""
        count, longest = len(prefixes), max(map(len, prefixes))
        self._tokens[:count, :longest] = self._backend.array([p + [0] * (longest - len(p)) for p in prefixes])
        self._position[:count] = self._backend.array([len(prefix) - 1 for prefix in prefixes])
        for start in range(0, longest - 1, _PREFILL):
            end = min(start + _PREFILL, longest - 1)
            positions = self._backend.xp.tile(self._index[start:end], (count, 1))
            self._queries[:count, start:end] = self.model.decode(self._tokens[:count, start:end], positions, end)[1]

    def _step(self, rows: int, span: int) -> None:
        window, position = self._window[:rows], self._position[:rows]
        states, queries = self.model.decode(self._tokens[window, position][:, None], position[:, None], span)
        self._queries[window, position] = queries[:, 0]
        logits = self.model.logits(states[:, 0])[:, : self._tokenizer.eot + 1]
        token = (logits + self._banned[:rows]).argmax(-1)
        position += position < self.model.shape.positions - 1
        self._tokens[window, position] = token
        among_text = self._backend.softmax(logits[:, :-1])  # that the text might end says nothing against a word
        self._chances[window, position] = among_text[self._index[:rows], token.clip(max=among_text.shape[1] - 1)]

    def _advance(self, live: int, reach: int, steps: int) -> None:
        """Take steps for the first `live` rows, none of which is past position `reach`."""
        rows, span = live, min(reach + steps, self.model.shape.positions)
        if self._stride > 1:  # few distinct shapes; spare rows compute on stale caches and write to a spare window
            rows = min(self.model.rows, 1 << (live - 1).bit_length())
            span = min(128 * math.ceil(span / 128), self.model.shape.positions)
            self._position[live:rows] = 0
            self._window[live:rows] = self.model.rows
        for _ in range(steps):
            if replay := self._replays.get((rows, span)):
                replay()
            else:
                self._step(rows, span)
                self._replays[rows, span] = self._backend.record(partial(self._step, rows, span))

    def _ban_repeats(self, row: int, said: list[int]) -> None:
        again = [said[i + 3] for i in range(len(said) - 3) if said[i : i + 3] == said[-3:]]
        self._banned[row] = self._never
        self._banned[row, again] = -math.inf

    def _generate(self, requests: list[Request], starts: list[int]) -> list[list[int]]:
        eot = self._tokenizer.eot
        limit = self.model.shape.positions - 1 - self._stride
        said: list[list[int]] = [[] for _ in requests]
        live, taken = list(range(len(requests))), 0
        self._window[: len(live)] = self._index[: len(live)]
        while live:
            careful = [(row, said[i]) for row, i in enumerate(live) if requests[i].no_repeats]
            if taken <= 1:
                self._banned[:] = self._never
            if not taken:  # as in openai-whisper, the text neither starts with a blank nor is empty
                self._banned[:, [*self._tokenizer.encode(" "), eot]] = -math.inf
            for row, tokens in careful if taken else ():
                self._ban_repeats(row, tokens)
            steps = 1 if careful or not taken else self._stride
            self._advance(len(live), max(starts[i] for i in live) + taken, steps)
            taken += steps
            tokens_now = self._backend.host(self._tokens)
            for i in live:
                said[i] = tokens_now[i, starts[i] : starts[i] + taken].tolist()
            done = {i for i in live if eot in said[i][-steps:] or starts[i] + taken >= limit or loops(said[i])}
            live = self._drop(live, done) if done else live
        return said

    def _drop(self, live: list[int], done: set[int]) -> list[int]:
        """Fill the finished rows with the last live ones."""
        count = len(live) - len(done)
        holes = [row for row in range(count) if live[row] in done]
        movers = [row for row in range(count, len(live)) if live[row] not in done]
        if holes:
            source, target = self._backend.array(movers), self._backend.array(holes)
            self.model.ops.move(source, target)
            self._window[target], self._position[target] = self._window[source], self._position[source]
        for hole, mover in zip(holes, movers):
            live[hole] = live[mover]
        self._banned[:] = self._never
        return live[:count]

    def finish(self) -> list[Decoded]:
        requests, self._requests = self._requests, []
        heard, no_speech_probs = self._listen(len(requests))
        languages = [request.language or next(iter(probs)) for request, probs in zip(requests, heard)]
        prefixes = [self._prefix(*pair) for pair in zip(requests, languages)]
        self._prefill(prefixes)
        said = self._generate(requests, list(map(len, prefixes)))
        eot, results = self._tokenizer.eot, []
        texts = [tokens[: tokens.index(eot)] if eot in tokens else tokens[:-1] for tokens in said]
        maps = [self._attention(i, prefixes[i], len(texts[i]), r.samples) for i, r in enumerate(requests)]
        probs = self._backend.host(self._chances)
        for i, (prefix, text) in enumerate(zip(prefixes, texts)):
            token_probs = probs[i, len(prefix) : len(prefix) + len(text)].copy()
            edges = token_edges(np.ascontiguousarray(self._backend.host(maps[i])))
            results.append(
                Decoded(text, token_probs, edges, languages[i], heard[i], no_speech_probs[i], eot not in said[i])
            )
        if not all(result.finite for result in results):
            self.model.ops.clear()
        return results

    def _attention(self, window: int, prefix: list[int], length: int, samples: np.ndarray) -> Array:
        first = prefix.index(self._tokenizer.sot)
        queries = self._queries[window, first : len(prefix) + length]
        attention = attention_map(self._backend, queries, self.model.keys(window, spoken_frames(samples)))
        return attention[len(prefix) - 1 - first :]
