"""The failures that a user sees as one message, without a traceback."""


class HubbubError(Exception):
    """Something went wrong that is not a fault in hubbub: a board fell silent, say."""

    exit_status = 1

    def __init__(self, place: object, cause: str, mend: str) -> None:
        super().__init__(str(place), cause, mend)
        self.place, self.cause, self.mend = str(place), cause, mend

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}\n{self.mend}"


class InputError(HubbubError):
    """The user's input is wrong. `place` names the file and the line or key."""

    exit_status = 2


class WriteError(InputError):
    """The place that the user named cannot be written to: its disk is full, say, or it is read-only."""
