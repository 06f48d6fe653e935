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
from asr.whisper.model import Model, unpadded_frames

MAX_PROMPT_TOKENS = 200  # the rest of the decoder's 448 positions are for the speech
MIN_LOOP_TOKENS, MIN_LOOP_REPEATS = 32, 4  # a repetition must reach both to count as a loop
GPU_STRIDE = 8  # decoder steps between two copies of the tokens to the host
_PREFILL_TOKENS = 32  # prompt tokens fed at a time
_SPAN_MULTIPLE_TOKENS = 128  # on a GPU, the self-attention span is rounded up to a multiple of this
_TOP_LANGUAGE_COUNT = 4  # how many languages' probabilities are reported


@dataclass(frozen=True)
class Request:
    """A window to decode, and the options for it."""

    samples: np.ndarray  # up to 30 s
    language: str | None = None  # None: detect it
    prompt: Callable[[str], str] | None = None  # from the language to the text given as the previous context
    no_repeats: bool = False  # forbid any 4-gram of tokens from occurring twice


@dataclass(frozen=True)
class Decoded:
    """The decoder's output for one window."""

    tokens: list[int]  # text tokens only
    probs: np.ndarray  # of each token
    edges: np.ndarray  # seconds into the window: each token's start, then the last one's end
    language: str
    language_probs: dict[str, float]  # the likeliest, with their probabilities
    no_speech_prob: float
    looped: bool  # stopped by a repetition loop or the length limit, not by the end-of-text token

    @property
    def finite(self) -> bool:
        """False if the arithmetic overflowed or met a NaN, in which case the tokens mean nothing."""
        return math.isfinite(self.probs.sum() + self.no_speech_prob)


def ends_in_loop(tokens: Sequence[int]) -> bool:
    """Whether the tokens end in a repetition loop: one n-gram many times in a row."""
    for period in range(1, len(tokens) // MIN_LOOP_REPEATS + 1):
        span = max(MIN_LOOP_TOKENS, MIN_LOOP_REPEATS * period)
        may_loop = span <= len(tokens) and tokens[-1] == tokens[-1 - period]
        if may_loop and tokens[period - span :] == tokens[-span:-period]:
            return True
    return False


class Decoder:
    """Decodes a batch: encode its windows with `add`, then decode them together with `finish`.

    A *window* index is a request's place in the batch, and a *row* is a place in the model's KV caches. They start
    out equal. As windows finish, the active ones are moved so that they always fill the first rows.

    A step reads and writes only preallocated arrays, so on CUDA it is captured as a graph for each batch size and
    attention span, and the host reads the tokens only every `stride` steps.
    """

    def __init__(self, model: Model, stride: int | None = None) -> None:
        self.model = model
        backend = self._backend = model.backend
        tokenizer = self._tokenizer = tokenizer_for(model.shape)
        self._stride = stride or (GPU_STRIDE if backend.on_gpu else 1)
        self._requests: list[Request] = []
        self._captured_steps: dict[tuple[int, int], Callable[[], None] | None] = {}  # by (rows, span)
        rows, positions = model.rows, model.shape.positions
        int64 = backend.xp.int64
        self._index = backend.arange(max(rows, positions))
        # By row:
        self._window = backend.arange(rows)
        self._position = backend.zeros(rows, dtype=int64)  # of the token to feed next
        self._logit_mask = backend.zeros(rows, tokenizer.eot + 1)  # -inf for each suppressed token
        # By window, with an extra one for padding rows to write to:
        self._tokens = backend.zeros(rows + 1, positions, dtype=int64)
        self._token_probs = backend.zeros(rows + 1, positions)
        self._alignment_queries = backend.zeros(
            rows + 1, positions, len(model.shape.alignment_heads), HEAD_DIM, dtype=backend.dtype
        )
        self._non_speech_mask = backend.zeros(tokenizer.eot + 1)
        self._non_speech_mask[list(tokenizer.non_speech_tokens)] = -math.inf

    def add(self, requests: Sequence[Request]) -> None:
        """Encode the requests' windows into the next free rows."""
        self.model.encode([request.samples for request in requests], len(self._requests))
        self._requests += requests

    def _detect_languages(self, count: int) -> tuple[list[dict[str, float]], list[float]]:
        """Each window's likeliest languages and its no-speech probability, from the start-of-transcript token alone."""
        tokenizer, backend, shape = self._tokenizer, self._backend, self.model.shape
        zeros = backend.zeros(count, 1, dtype=backend.xp.int64)
        states, _ = self.model.decode(zeros + tokenizer.sot, positions=zeros, span=1)
        logits = self.model.logits(states[:, 0])
        no_speech_probs = backend.softmax(logits[:, : shape.vocabulary])[:, tokenizer.no_speech].tolist()
        if not shape.languages:
            return [{"en": 1.0}] * count, no_speech_probs
        codes = languages_of(shape)
        probs = backend.softmax(logits[:, tokenizer.sot + 1 : tokenizer.sot + 1 + len(codes)]).tolist()
        likeliest = [Counter(dict(zip(codes, row))).most_common(_TOP_LANGUAGE_COUNT) for row in probs]
        return [dict(pairs) for pairs in likeliest], no_speech_probs

    def _prefix(self, request: Request, language: str) -> list[int]:
        """The tokens before the text: the prompt, if any, and the start-of-transcript sequence."""
        tokenizer = self._tokenizer
        text = request.prompt(language) if request.prompt else ""
        prompt = (
            [tokenizer.sot_prev, *tokenizer.encoding.encode_ordinary(" " + text)[:MAX_PROMPT_TOKENS]] if text else []
        )
        task = [tokenizer.to_language_token(language), tokenizer.transcribe] if self.model.shape.languages else []
        return [*prompt, tokenizer.sot, *task, tokenizer.no_timestamps]

    def _prefill(self, prefixes: list[list[int]]) -> None:
        """Feed all but the last token of each prefix. Shorter rows feed padding, which later steps overwrite."""
        count = len(prefixes)
        longest = max(map(len, prefixes))
        self._tokens[:count, :longest] = self._backend.array([p + [0] * (longest - len(p)) for p in prefixes])
        self._position[:count] = self._backend.array([len(prefix) - 1 for prefix in prefixes])
        for start in range(0, longest - 1, _PREFILL_TOKENS):
            end = min(start + _PREFILL_TOKENS, longest - 1)
            positions = self._backend.xp.tile(self._index[start:end], (count, 1))
            _, queries = self.model.decode(self._tokens[:count, start:end], positions, end)
            self._alignment_queries[:count, start:end] = queries

    def _step(self, rows: int, span: int) -> None:
        """Choose one more token for each of the first `rows` rows, attending to at most `span` positions."""
        window, position = self._window[:rows], self._position[:rows]
        states, queries = self.model.decode(self._tokens[window, position][:, None], position[:, None], span)
        self._alignment_queries[window, position] = queries[:, 0]
        logits = self.model.logits(states[:, 0])[:, : self._tokenizer.eot + 1]
        token = (logits + self._logit_mask[:rows]).argmax(-1)
        position += position < self.model.shape.positions - 1  # in place, and never past the last position
        self._tokens[window, position] = token
        # End-of-text is left out of the softmax: the chance that the text ends here shouldn't lower a word's.
        text_probs = self._backend.softmax(logits[:, :-1])
        self._token_probs[window, position] = text_probs[self._index[:rows], token.clip(max=text_probs.shape[1] - 1)]

    def _advance(self, active_rows: int, max_length: int, steps: int) -> None:
        """Run `steps` steps on the first `active_rows` rows, of which the longest has `max_length` tokens."""
        rows = active_rows
        span = min(max_length + steps, self.model.shape.positions)
        if self._stride > 1:
            # Round both up, so that few graphs are captured. The padding rows compute on stale caches, and write to
            # the extra window.
            rows = min(self.model.rows, 1 << (active_rows - 1).bit_length())
            span = min(_SPAN_MULTIPLE_TOKENS * math.ceil(span / _SPAN_MULTIPLE_TOKENS), self.model.shape.positions)
            self._position[active_rows:rows] = 0
            self._window[active_rows:rows] = self.model.rows
        for _ in range(steps):
            if replay := self._captured_steps.get((rows, span)):
                replay()
            else:
                self._step(rows, span)
                self._captured_steps[rows, span] = self._backend.capture(partial(self._step, rows, span))

    def _suppress_repeats(self, row: int, tokens: list[int]) -> None:
        """Suppress each token that would complete a 4-gram that is already in `tokens`."""
        repeating = [tokens[i + 3] for i in range(len(tokens) - 3) if tokens[i : i + 3] == tokens[-3:]]
        self._logit_mask[row] = self._non_speech_mask
        self._logit_mask[row, repeating] = -math.inf

    def _generate(self, requests: list[Request], prefix_lengths: list[int]) -> list[list[int]]:
        """Each window's tokens after its prefix, until end-of-text, a loop or the length limit.

        With a stride above 1, a few more tokens may follow end-of-text.
        """
        eot = self._tokenizer.eot
        length_limit = self.model.shape.positions - 1 - self._stride
        generated: list[list[int]] = [[] for _ in requests]
        active = list(range(len(requests)))  # the window in each row
        steps_taken = 0
        self._window[: len(active)] = self._index[: len(active)]
        while active:
            no_repeat_rows = [(row, generated[i]) for row, i in enumerate(active) if requests[i].no_repeats]
            if steps_taken <= 1:
                self._logit_mask[:] = self._non_speech_mask
            if not steps_taken:  # as in openai-whisper, the text neither starts with a blank nor is empty
                self._logit_mask[:, [*self._tokenizer.encode(" "), eot]] = -math.inf
            for row, tokens in no_repeat_rows if steps_taken else ():
                self._suppress_repeats(row, tokens)
            steps = 1 if no_repeat_rows or not steps_taken else self._stride  # one, if the mask changes after it
            self._advance(len(active), max(prefix_lengths[i] for i in active) + steps_taken, steps)
            steps_taken += steps
            host_tokens = self._backend.to_numpy(self._tokens)
            for i in active:
                generated[i] = host_tokens[i, prefix_lengths[i] : prefix_lengths[i] + steps_taken].tolist()
            finished = {
                i
                for i in active
                if eot in generated[i][-steps:]
                or prefix_lengths[i] + steps_taken >= length_limit
                or ends_in_loop(generated[i])
            }
            active = self._compact_rows(active, finished) if finished else active
        return generated

    def _compact_rows(self, active: list[int], finished: set[int]) -> list[int]:
        """Move the last active windows into the rows of the finished ones. Returns the window in each remaining row."""
        count = len(active) - len(finished)
        target_rows = [row for row in range(count) if active[row] in finished]
        source_rows = [row for row in range(count, len(active)) if active[row] not in finished]
        if target_rows:
            source, target = self._backend.array(source_rows), self._backend.array(target_rows)
            self.model.ops.move_rows(source, target)
            self._window[target], self._position[target] = self._window[source], self._position[source]
        for target_row, source_row in zip(target_rows, source_rows):
            active[target_row] = active[source_row]
        self._logit_mask[:] = self._non_speech_mask
        return active[:count]

    def finish(self) -> list[Decoded]:
        """Decode and align the windows that were added, in their order, and empty the batch."""
        requests, self._requests = self._requests, []
        language_probs, no_speech_probs = self._detect_languages(len(requests))
        languages = [request.language or next(iter(probs)) for request, probs in zip(requests, language_probs)]
        prefixes = [self._prefix(request, language) for request, language in zip(requests, languages)]
        self._prefill(prefixes)
        generated = self._generate(requests, list(map(len, prefixes)))
        eot = self._tokenizer.eot
        # Without end-of-text, the last token is dropped: it was never fed, so it has no query to align with.
        text_tokens = [tokens[: tokens.index(eot)] if eot in tokens else tokens[:-1] for tokens in generated]
        attention_maps = [
            self._alignment_attention(i, prefixes[i], len(text_tokens[i]), request.samples)
            for i, request in enumerate(requests)
        ]
        probs = self._backend.to_numpy(self._token_probs)
        results = []
        for i, (prefix, tokens) in enumerate(zip(prefixes, text_tokens)):
            token_probs = probs[i, len(prefix) : len(prefix) + len(tokens)].copy()
            edges = token_edges(np.ascontiguousarray(self._backend.to_numpy(attention_maps[i])))
            looped = eot not in generated[i]
            results.append(
                Decoded(tokens, token_probs, edges, languages[i], language_probs[i], no_speech_probs[i], looped)
            )
        if not all(result.finite for result in results):
            self.model.ops.clear()
        return results

    def _alignment_attention(self, window: int, prefix: list[int], length: int, samples: np.ndarray) -> Array:
        """The attention map, [length + 1, frames], of the positions that predict a window's text tokens and its end."""
        sot_position = prefix.index(self._tokenizer.sot)
        queries = self._alignment_queries[window, sot_position : len(prefix) + length]
        keys = self.model.alignment_keys(window, unpadded_frames(samples))
        return attention_map(self._backend, queries, keys)[len(prefix) - 1 - sot_position :]
