"""Errors whose message is meant for the user."""

from collections.abc import Collection, Iterator


class ExplorerError(Exception):
    """Bad input or a missing resource. The message says what is wrong and what to do."""


class Unavailable(ExplorerError):
    """A model or data set is neither on this machine nor downloadable."""


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        listed = ", ".join(str(choice) for choice in choices)
        raise ExplorerError(f"{name} cannot be {value!r}. Choose one of: {listed}.")


def require_count(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise ExplorerError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}."
        )


def first_line(error: BaseException) -> str:
    """What a library said, to pass on to the user."""
    return str(error).strip().split("\n")[0][:200]


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and all that led to it. A library often wraps the one that tells most."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
