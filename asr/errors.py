"""The errors that are worded for the user."""


class InputError(Exception):
    """One input can't be used. The message gives the cause, for the user."""


class UsageError(Exception):
    """The call itself is wrong, so no input can be processed. The message gives the fix."""


class RunError(Exception):
    """The work failed, though the input and the call may be sound. The message is for the user."""


def cause(error: BaseException) -> str:
    """An error in one line, for the user."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]
