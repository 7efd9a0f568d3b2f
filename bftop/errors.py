"""Failures that end the program with one line on stderr."""


class Failure(Exception):
    """Unreadable input or another failure. The message names the cause and what to do."""

    status = 1


class UsageError(Failure):
    status = 2


class Stopped(BaseException):
    """A signal asked the program to end."""

    def __init__(self, number: int) -> None:
        self.number = number


def reason(error: BaseException) -> str:
    """The cause alone, without the errno and path that Python adds."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:]


def missing_extra(flag: str, package: str, extra: str) -> Failure:
    return Failure(f"{flag} needs {package}: pip install {package} (it is bftop's '{extra}' extra)")
