"""The error that users are meant to read."""


class CytosegError(ValueError):
    """Bad input. The message is one sentence that names the cause, shown with no traceback."""
