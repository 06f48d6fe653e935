"""A model's sizes, and reading them from its configuration files."""

from dataclasses import dataclass
from typing import Any

_FIRST_LANGUAGE_TOKEN = 50259


@dataclass(frozen=True)
class ModelDimensions:
    mels: int
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    vocabulary: int
    languages: int  # 0 for an English-only model
    alignment_heads: tuple[tuple[int, int], ...]  # (layer, head) pairs whose attention follows time
    frames: int = 1500
    positions: int = 448
    language: str | int | None = None  # the one that a fine-tune was made for: its name, or its place in the list

    @property
    def audio_values(self) -> int:
        """How many keys and values the decoder caches for one window."""
        return 2 * self.decoder_layers * self.width * self.frames


def _forced_language(config: dict[str, Any], languages: int) -> int | None:
    """The place among Whisper's languages of the one that `forced_decoder_ids` sets."""
    forced = (token - _FIRST_LANGUAGE_TOKEN for _, token in config.get("forced_decoder_ids") or () if token)
    return next((place for place in forced if 0 <= place < languages), None)


def parse_dimensions(config: dict[str, Any], generation: dict[str, Any]) -> ModelDimensions:
    layers, heads, vocabulary = config["decoder_layers"], config["decoder_attention_heads"], config["vocab_size"]
    if config.get("eos_token_id") not in (50256, 50257) or config["d_model"] != 64 * heads:
        raise ValueError("its vocabulary or its attention heads are not Whisper's")
    languages = len(generation.get("lang_to_id", ())) or min(vocabulary - 51766, 100)
    listed = [(layer, head) for layer, head in generation.get("alignment_heads") or () if layer < layers]
    upper_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    language = generation.get("language")
    if not isinstance(language, str):
        # OpenAI's config.json files force English, language 0, and fine-tunes inherit that without meaning it.
        language = _forced_language(generation, languages)
        language = _forced_language(config, languages) or None if language is None else language
    return ModelDimensions(
        config["num_mel_bins"],
        config["d_model"],
        heads,
        config["encoder_layers"],
        layers,
        vocabulary,
        languages if config["eos_token_id"] == 50257 else 0,
        tuple(sorted(listed or upper_half[:: max(1, len(upper_half) // 32)])),
        config["max_source_positions"],
        config["max_target_positions"],
        language.strip("<|>").lower() if isinstance(language, str) else language,
    )
