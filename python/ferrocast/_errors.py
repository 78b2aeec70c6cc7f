"""What the package raises and warns of."""


class Error(Exception):
    """Bad or unsupported input, or a bug of ferrocast's.

    It prints as `file:line:column: error: cause`, with the source line. `message` is the cause
    alone. `file`, `line` and `column` are None where they are unknown.
    """

    def __init__(
        self,
        text: str,
        message: str | None = None,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(text)
        self.message = message or text
        self.file = file
        self.line = line
        self.column = column


class FallbackWarning(UserWarning):
    """ferrocast refused a kernel, which the front end's own compiler then compiled."""
