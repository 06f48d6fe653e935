"""Media or subtitles in, a `Transcript` out."""

import logging

from asr.offline import disable_telemetry

disable_telemetry()
logging.getLogger("lecsum").addHandler(logging.NullHandler())
