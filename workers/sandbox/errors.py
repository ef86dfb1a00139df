class ProgramError(Exception):
    """A program was rejected or crashed. The message is written for the model that repairs it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
