"""The messages that a `ProcessPool`'s child sends to its parent.

They can't be defined in `processes`: the child runs that module as `__main__`, under which the parent couldn't
unpickle them.
"""

from typing import Any, NamedTuple


class Yielded(NamedTuple):
    """The child's generator has yielded a value."""

    value: Any  # None is a heartbeat, which only shows that the child isn't hung


class Ended(NamedTuple):
    """The child's generator has returned or raised, and the child is ready for another."""

    error: Exception | None = None
