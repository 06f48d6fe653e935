"""lecsum's command line, with the encoder's frame merging switched off."""

from functools import partial
from unittest.mock import patch

from asr.whisper.model import Model
from pipeline.cli import main

without_merging = patch("asr.whisper.engine.Model", partial(Model, merges=False))

if __name__ == "__main__":
    with without_merging:
        main()
