"""Exceptions whose messages are written for the user."""

from collections.abc import Callable


class Option(str):
    """An option's Python name within an error's message, marked so that the command line can show it as a flag."""


class UserFacingError(Exception):
    """An error whose arguments, joined, are a message for the user."""

    def message(self, spell_option: Callable[[str], str] = str) -> str:
        """The message, with each `Option` in it formatted by `spell_option`."""
        return "".join(spell_option(part) if isinstance(part, Option) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.message()


class InputError(UserFacingError):
    """One input can't be used. The message gives the cause."""


class UsageError(UserFacingError):
    """The call itself is wrong, so no input can be processed. The message gives the fix."""


class RunError(UserFacingError):
    """The work failed, though the input and the call may be valid."""


class Cancelled(Exception):
    """The caller set the run's `cancel` event. Finished work is kept, and repeating the call resumes from it."""


def bad_option(name: str, value: object, *problem: str) -> UsageError:
    """The error for one option's value, such as "ratio 2: give a number up to 1"."""
    return UsageError(Option(name), f" {value}: ", *problem)


def cause(error: BaseException) -> str:
    """Describe an exception in one line, for use in a message to the user."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]
