"""The errors that a user can cause and mend. They are shown without a traceback."""


class InputError(ValueError):
    """Bad data, a bad setting or bad usage. The message names the cause and the remedy."""


class LimitError(InputError):
    """Input past a stated limit of size, nesting or rate."""


class MissingExtraError(InputError):
    """A feature whose optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. In a clone of Driftkeel, run: pip install \".[{extra}]\""
        )
