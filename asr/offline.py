"""Keeping dependencies from using the network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Each library reads its switch when it is imported. Child processes inherit them.
TELEMETRY_SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYANNOTE_METRICS_ENABLED": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def disable_telemetry() -> None:
    """Turn off the dependencies' telemetry. Call this before they are imported."""
    os.environ.update(TELEMETRY_SWITCHES)


@contextmanager
def hub_offline() -> Iterator[None]:
    """Make Hugging Face's client use only its cache, for a library that has no such option of its own."""
    from huggingface_hub import constants

    was_offline = constants.HF_HUB_OFFLINE
    constants.HF_HUB_OFFLINE = True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline
