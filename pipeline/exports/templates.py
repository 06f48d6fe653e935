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
    """The shared environment, which loads the templates in web/."""
    environment = Environment(
        loader=PackageLoader(__package__, "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": format_time, "data": _script_json}
    environment.globals["link"] = link
    return environment


def _script_json(value: Any) -> Markup:
    """Encode a value as JSON for a script element. "<" is escaped, so that no string can close the element."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"))
