"""The one kind of failure that is reported without a traceback."""


class InputError(Exception):
    """A file or option that the user can correct."""
