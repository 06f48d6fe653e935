"""A model's sizes, and reading them from its configuration files."""

from dataclasses import dataclass
from typing import Any

_ENGLISH_ONLY_EOT_TOKEN, _MULTILINGUAL_EOT_TOKEN = 50256, 50257
_FIRST_LANGUAGE_TOKEN = 50259
_NON_LANGUAGE_TOKEN_COUNT = 51766  # the size of a multilingual vocabulary without its language tokens
_MAX_LANGUAGE_COUNT = 100
_FALLBACK_ALIGNMENT_HEAD_COUNT = 32  # if none are listed, the upper layers' heads are thinned to about this many


@dataclass(frozen=True)
class ModelDimensions:
    """The sizes of a Whisper model, with its alignment heads and its language."""

    mels: int
    width: int  # of the hidden states: d_model
    heads: int
    encoder_layers: int
    decoder_layers: int
    vocabulary: int
    languages: int  # how many it has tokens for; 0 for an English-only model
    alignment_heads: tuple[tuple[int, int], ...]  # (layer, head) pairs whose cross-attention tracks the time
    frames: int = 1500  # the encoder's context
    positions: int = 448  # the decoder's context
    language: str | int | None = None  # the one that a fine-tune was made for: its name or code, or its index

    @property
    def cross_kv_size(self) -> int:
        """How many numbers one window's cross-attention KV cache holds, without frame merging."""
        return 2 * self.decoder_layers * self.width * self.frames


def _forced_language(config: dict[str, Any], languages: int) -> int | None:
    """The index, among Whisper's languages, of the one that `forced_decoder_ids` sets, if any."""
    forced = (token - _FIRST_LANGUAGE_TOKEN for _, token in config.get("forced_decoder_ids") or () if token)
    return next((index for index in forced if 0 <= index < languages), None)


def parse_dimensions(config: dict[str, Any], generation: dict[str, Any]) -> ModelDimensions:
    """Read the dimensions from the contents of transformers' config.json and generation_config.json."""
    layers = config["decoder_layers"]
    heads = config["decoder_attention_heads"]
    vocabulary = config["vocab_size"]
    eot = config.get("eos_token_id")
    if eot not in (_ENGLISH_ONLY_EOT_TOKEN, _MULTILINGUAL_EOT_TOKEN) or config["d_model"] != 64 * heads:
        raise ValueError("its vocabulary or its attention heads are not Whisper's")
    listed_languages = generation.get("lang_to_id", ())
    languages = len(listed_languages) or min(vocabulary - _NON_LANGUAGE_TOKEN_COUNT, _MAX_LANGUAGE_COUNT)
    listed_heads = [(layer, head) for layer, head in generation.get("alignment_heads") or () if layer < layers]
    upper_heads = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    fallback_heads = upper_heads[:: max(1, len(upper_heads) // _FALLBACK_ALIGNMENT_HEAD_COUNT)]
    language = generation.get("language")
    if not isinstance(language, str):
        language = _forced_language(generation, languages)
    if language is None:
        # Ignore English, index 0: OpenAI's config.json files force it, and fine-tunes inherit that unintentionally.
        language = _forced_language(config, languages) or None
    return ModelDimensions(
        mels=config["num_mel_bins"],
        width=config["d_model"],
        heads=heads,
        encoder_layers=config["encoder_layers"],
        decoder_layers=layers,
        vocabulary=vocabulary,
        languages=languages if eot == _MULTILINGUAL_EOT_TOKEN else 0,
        alignment_heads=tuple(sorted(listed_heads or fallback_heads)),
        frames=config["max_source_positions"],
        positions=config["max_target_positions"],
        language=language.strip("<|>").lower() if isinstance(language, str) else language,
    )
