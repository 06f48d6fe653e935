"""Whisper's encoder and decoder, written once over `Ops`."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from whisper.audio import HOP_LENGTH, N_FFT, mel_filters

from asr.whisper.weights import Weights

MERGE_DEPTH = 0.25  # the share of the encoder's layers that see every frame
KEPT = 0.6  # the share of the speech's frames that the later layers see
PADDING_RUN = 8  # frames of padding that become one


def log_mel(samples: Tensor, mels: int) -> Tensor:
    """[windows, samples] to [windows, frames, mels]. openai-whisper's own would take one floor for the whole batch."""
    window = torch.hann_window(N_FFT, device=samples.device)
    spectrum = torch.view_as_real(torch.stft(samples, N_FFT, HOP_LENGTH, window=window, return_complex=True).mT[:, :-1])
    power = spectrum[..., 0].square() + spectrum[..., 1].square()
    levels = (power @ mel_filters(samples.device, mels).T).clamp_(min=1e-10).log10_()
    return (torch.maximum(levels, levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


def _three_frames(padded: Tensor, stride: int) -> Tensor:
    """A view of every `stride`-th run of three frames, so that a convolution is a matrix product."""
    rows, frames, width = padded.shape
    return padded.as_strided((rows, (frames - 2) // stride, 3 * width), (frames * width, stride * width, 1))


def merge_frames(x: Tensor, spoken: int) -> tuple[Tensor, Tensor, Tensor]:
    """Average the most alike pairs of neighbours among one window's frames (after Bolya et al. 2023).

    Speech changes more slowly than 50 frames a second, and padding not at all. Gives the merged frames, each old
    frame's new place, and the sizes, by which attention weighs the merged frames so that it keeps its proportions.
    """
    frames = x[0]
    unit = functional.normalize(frames - frames[:spoken].mean(0), dim=1)
    change = torch.cat([torch.tensor([torch.inf]), 1 - (unit[1:] * unit[:-1]).sum(1)])
    change[::2] = torch.inf  # only pairs merge; longer runs cost ten times the accuracy
    starts = torch.zeros(len(frames), dtype=torch.bool)
    starts[spoken::PADDING_RUN] = True
    blocks = math.ceil((KEPT * spoken + int(starts.sum())) / 64)  # attention works on 64 frames at a time
    starts[change[:spoken].topk(min(spoken, 64 * blocks - int(starts.sum()))).indices] = True
    group = starts.cumsum(0) - 1
    sizes = group.bincount().float()
    merged = frames.new_zeros(len(sizes), frames.shape[1]).index_add_(0, group, frames).div_(sizes[:, None])
    return merged[None], group, sizes[None]


class Model:
    """Shared weights, and the caches of up to `rows` windows.

    The alignment heads' keys and queries are kept as they pass, so word times need no second pass.
    """

    def __init__(self, weights: Weights, rows: int) -> None:
        shape = self.shape = weights.shape
        self.rows, self.device, self._layers = rows, weights.device, weights.layers
        self.ops = weights.ops(shape, rows, weights.device, weights.dtype)
        size = rows, len(shape.alignment_heads), shape.frames, 64
        self.keys = torch.empty(size, device=weights.device, dtype=torch.half)
        self._merge_at = round(shape.encoder_layers * MERGE_DEPTH) if weights.merges_frames else None
        self._aligning = [[h for layer, h in shape.alignment_heads if layer == i] for i in range(shape.decoder_layers)]
        self._heads = [torch.tensor(heads, device=weights.device) for heads in self._aligning]

    def _finish_block(self, name: str, x: Tensor) -> None:
        self.ops.linear(self.ops.linear(x, self._layers[name + "up"]), self._layers[name + "down"], gelu=True, onto=x)

    def encode(self, samples: Tensor, first: int, spoken: int) -> None:
        """Encode windows of 30 s, [windows, samples], into the rows from `first`. Frames from `spoken` are padding."""
        ops, layers, plain = self.ops, self._layers, self._layers["plain"]
        mel = functional.pad(log_mel(samples, self.shape.mels).to(ops.dtype), (0, 0, 1, 1))
        x = functional.gelu(functional.linear(_three_frames(mel, 1).contiguous(), plain["conv"], plain["conv_bias"]))
        x = functional.gelu(ops.linear(_three_frames(functional.pad(x, (0, 0, 1, 1)), 2), layers["stride"]))
        x += plain["frames"]
        ops.weigh(first, torch.ones(x.shape[:2]))
        group: Tensor | slice = slice(None)
        for i in range(self.shape.encoder_layers):
            if i == self._merge_at:
                x, group, sizes = merge_frames(x, spoken)
                ops.weigh(first, sizes)
            name = f"encoder.{i}."
            ops.linear(ops.attend(ops.linear(x, layers[name + "qkv"])), layers[name + "out"], onto=x)
            self._finish_block(name, x)
        x = functional.layer_norm(x, x.shape[-1:], plain["gain"], plain["shift"])
        kept = 0
        for i, heads in enumerate(self._aligning):
            kv = ops.linear(x, layers[f"decoder.{i}.audio"])
            ops.remember(i, first, kv)
            for head in heads:
                self.keys[first : first + len(x), kept] = kv[:, group, 64 * head : 64 * head + 64]
                kept += 1

    def decode(self, tokens: Tensor, positions: Tensor, span: int) -> tuple[Tensor, Tensor]:
        """Feed [rows, time] tokens.

        Gives the final states, and the alignment heads' queries [rows, time, heads, 64].
        """
        ops, layers = self.ops, self._layers
        x = layers["plain"]["tokens"][tokens] + layers["plain"]["positions"][positions]
        queries = []
        for i, heads in enumerate(self._heads):
            name = f"decoder.{i}."
            past = ops.attend_past(i, ops.linear(x, layers[name + "qkv"]), positions, span)
            ops.linear(past, layers[name + "out"], onto=x)
            q = ops.linear(x, layers[name + "query"])
            if self._aligning[i]:
                queries.append(q.unflatten(-1, (-1, 64)).index_select(2, heads))
            ops.linear(ops.attend_audio(i, q), layers[name + "mix"], onto=x)
            self._finish_block(name, x)
        return x, torch.cat(queries, 2)

    def logits(self, states: Tensor) -> Tensor:
        return self.ops.linear(states.contiguous(), self._layers["logits"]).float()
