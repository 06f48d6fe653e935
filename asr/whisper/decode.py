"""Greedy decoding of a batch of encoded windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from whisper.audio import HOP_LENGTH, N_SAMPLES
from whisper.tokenizer import Tokenizer, get_tokenizer

from asr.whisper.align import attention_map, token_edges
from asr.whisper.checkpoint import Shape
from asr.whisper.model import Model

MAX_PROMPT = 200  # tokens; the rest of the decoder's 448 positions are for the speech
LOOP_TOKENS = 32  # so many tokens that repeat with one period, at least four times over, are a loop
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
    probabilities: np.ndarray
    edges: np.ndarray  # seconds into the window: each token's start, then the last one's end
    language: str
    languages: dict[str, float]  # the likeliest, with their probabilities
    no_speech: float
    looped: bool


@cache
def tokenizer_for(shape: Shape) -> Tokenizer:
    return get_tokenizer(shape.languages > 0, num_languages=shape.languages or 99)


def loops(tokens: Sequence[int]) -> bool:
    for period in range(1, len(tokens) // 4 + 1):
        span = max(LOOP_TOKENS, 4 * period)
        if (
            span <= len(tokens)
            and tokens[-1] == tokens[-1 - period]
            and tokens[period - span :] == tokens[-span:-period]
        ):
            return True
    return False


class Decoder:
    """Encode windows with `add`, then `finish` them together.

    A step reads and writes only preallocated tensors, so on CUDA it is captured as a graph for each batch size and
    span, and the host looks at the tokens every `stride` steps. Live windows are kept in the first rows.
    """

    def __init__(self, model: Model, stride: int | None = None) -> None:
        self.model, self._tokenizer = model, tokenizer_for(model.shape)
        self._stride = stride or (8 if model.device.type == "cuda" else 1)
        self._requests: list[Request] = []
        self._graphs: dict[tuple[int, int], torch.cuda.CUDAGraph] = {}
        rows, positions, device = model.rows, model.shape.positions, model.device
        self._window = torch.arange(rows, device=device)  # which request each row holds
        self._position = torch.zeros(rows, dtype=torch.long, device=device)
        self._tokens = torch.zeros(rows + 1, positions, dtype=torch.long, device=device)  # the last is for spare rows
        self._chances = torch.zeros(rows + 1, positions, device=device)
        self._queries = model.keys.new_empty(rows + 1, positions, model.keys.shape[1], 64, dtype=model.ops.dtype)
        words = self._tokenizer
        self._banned = torch.zeros(rows, words.eot + 1, device=device)
        self._never = torch.zeros(words.eot + 1, device=device)
        self._never[list(words.non_speech_tokens)] = -torch.inf

    def add(self, requests: Sequence[Request]) -> None:
        samples = np.zeros((len(requests), N_SAMPLES * self.model.shape.frames // 1500), np.float32)
        for row, request in zip(samples, requests):
            row[: len(request.samples)] = request.samples
        spoken = max(1, max(len(request.samples) for request in requests) // (2 * HOP_LENGTH))
        self.model.encode(torch.from_numpy(samples).to(self.model.device), len(self._requests), spoken)
        self._requests += requests

    def _listen(self, count: int) -> tuple[list[dict[str, float]], list[float]]:
        """Each window's likeliest languages and its chance of holding no speech, from the first token alone."""
        words, start = self._tokenizer, self._position.new_zeros(count, 1)
        logits = self.model.logits(self.model.decode(start + words.sot, start, 1)[0][:, 0])
        silent = logits[:, : self.model.shape.vocabulary].softmax(-1)[:, words.no_speech].tolist()
        if not self.model.shape.languages:
            return [{"en": 1.0}] * count, silent
        chances, picks = logits[:, words.sot + 1 : words.sot + 1 + words.num_languages].softmax(-1).topk(4)
        codes = [[words.encoding.decode([words.sot + 1 + pick])[2:-2] for pick in row] for row in picks.tolist()]
        return [dict(zip(*pair)) for pair in zip(codes, chances.tolist())], silent

    def _prefix(self, request: Request, language: str) -> list[int]:
        words = self._tokenizer
        text = request.prompt(language) if request.prompt else ""
        before = [words.sot_prev, *words.encoding.encode_ordinary(" " + text)[:MAX_PROMPT]] if text else []
        task = [words.to_language_token(language), words.transcribe] if self.model.shape.languages else []
        return [*before, words.sot, *task, words.no_timestamps]

    def _prefill(self, prefixes: list[list[int]]) -> None:
        """Feed all but the last token of each prefix. Shorter rows feed padding, which later steps overwrite."""
        count, longest = len(prefixes), max(map(len, prefixes))
        self._tokens[:count, :longest] = torch.tensor([prefix + [0] * (longest - len(prefix)) for prefix in prefixes])
        self._position[:count] = torch.tensor([len(prefix) - 1 for prefix in prefixes])
        for start in range(0, longest - 1, _PREFILL):
            end = min(start + _PREFILL, longest - 1)
            positions = torch.arange(start, end, device=self.model.device).expand(count, -1)
            self._queries[:count, start:end] = self.model.decode(self._tokens[:count, start:end], positions, end)[1]

    def _step(self, rows: int, span: int) -> None:
        window, position = self._window[:rows], self._position[:rows]
        states, queries = self.model.decode(self._tokens[window, position][:, None], position[:, None], span)
        self._queries[window, position] = queries[:, 0]
        logits = self.model.logits(states[:, 0])[:, : self._tokenizer.eot + 1]
        token = (logits + self._banned[:rows]).argmax(-1)
        position.add_(1).clamp_(max=self.model.shape.positions - 1)
        self._tokens[window, position] = token
        among_text = logits[:, :-1].softmax(-1)  # that the text might have ended says nothing against a word
        self._chances[window, position] = among_text.gather(1, token.clamp(max=among_text.shape[1] - 1)[:, None])[:, 0]

    def _advance(self, live: int, reach: int, steps: int) -> None:
        """Take steps for the first `live` rows, none of which is past position `reach`."""
        rows, span = live, min(reach + steps, self.model.shape.positions)
        if self._stride > 1:  # few distinct shapes; spare rows compute on stale caches and write to a spare window
            rows = min(self.model.rows, 1 << (live - 1).bit_length())
            span = min(128 * math.ceil(span / 128), self.model.shape.positions)
            self._position[live:rows] = 0
            self._window[live:rows] = self.model.rows
        for _ in range(steps):
            if graph := self._graphs.get((rows, span)):
                graph.replay()
                continue
            self._step(rows, span)
            if self.model.device.type == "cuda":  # that step was the warm-up; capturing runs nothing
                graph = self._graphs[rows, span] = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                    self._step(rows, span)

    def _ban_repeats(self, row: int, said: list[int]) -> None:
        again = [said[i + 3] for i in range(len(said) - 3) if said[i : i + 3] == said[-3:]]
        self._banned[row] = self._never
        self._banned[row, again] = -torch.inf

    def _generate(self, requests: list[Request], starts: list[int]) -> list[list[int]]:
        eot, limit = self._tokenizer.eot, self.model.shape.positions - 1 - self._stride
        said: list[list[int]] = [[] for _ in requests]
        live, taken = list(range(len(requests))), 0
        self._window[: len(live)] = torch.arange(len(live))
        while live:
            careful = [(row, said[i]) for row, i in enumerate(live) if requests[i].no_repeats]
            if taken <= 1:
                self._banned[:] = self._never
            if not taken:  # as in openai-whisper, the text neither starts with a blank nor is empty
                self._banned[:, [*self._tokenizer.encode(" "), eot]] = -torch.inf
            for row, tokens in careful if taken else ():
                self._ban_repeats(row, tokens)
            steps = 1 if careful or not taken else self._stride
            self._advance(len(live), max(starts[i] for i in live) + taken, steps)
            taken += steps
            tokens_now = self._tokens.cpu().numpy()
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
            source, target = (torch.tensor(rows, device=self.model.device) for rows in (movers, holes))
            self.model.ops.move(source, target)
            self._window[target], self._position[target] = self._window[source], self._position[source]
        for hole, mover in zip(holes, movers):
            live[hole] = live[mover]
        self._banned[:] = self._never
        return live[:count]

    def finish(self) -> list[Decoded]:
        requests, self._requests = self._requests, []
        heard, silent = self._listen(len(requests))
        languages = [request.language or next(iter(chances)) for request, chances in zip(requests, heard)]
        prefixes = [self._prefix(*pair) for pair in zip(requests, languages)]
        self._prefill(prefixes)
        said = self._generate(requests, list(map(len, prefixes)))
        eot, results = self._tokenizer.eot, []
        texts = [tokens[: tokens.index(eot)] if eot in tokens else tokens[:-1] for tokens in said]
        maps = [self._attention(i, prefixes[i], len(texts[i]), len(r.samples)) for i, r in enumerate(requests)]
        chances = self._chances.cpu().numpy()
        for i, (prefix, text) in enumerate(zip(prefixes, texts)):
            probabilities = chances[i, len(prefix) : len(prefix) + len(text)].copy()
            edges = token_edges(maps[i].cpu().numpy())
            results.append(Decoded(text, probabilities, edges, languages[i], heard[i], silent[i], eot not in said[i]))
        return results

    def _attention(self, window: int, prefix: list[int], length: int, samples: int) -> Tensor:
        first, frames = prefix.index(self._tokenizer.sot), max(1, samples // (2 * HOP_LENGTH))
        attention = attention_map(
            self._queries[window, first : len(prefix) + length], self.model.keys[window, :, :frames]
        )
        return attention[len(prefix) - 1 - first :]
