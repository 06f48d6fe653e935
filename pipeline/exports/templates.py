"""The Jinja environment of the pages and the study's report."""

import json
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from asr.transcript import format_time
from pipeline.exports.markdown import link


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": format_time, "data": _data}
    environment.globals["link"] = link
    return environment


def _data(value: Any) -> Markup:
    """JSON that can't end its script element."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"))
