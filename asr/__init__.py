"""Turning a recording, captions or text into a `Transcript`."""

import logging

from asr.offline import disable_telemetry

disable_telemetry()
logging.getLogger("lecsum").addHandler(logging.NullHandler())
