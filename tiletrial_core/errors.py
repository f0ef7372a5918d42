"""The errors that users are meant to read."""


class TiletrialError(Exception):
    """A failure with a known cause. The command line prints the message and exits with 1."""


class InputError(TiletrialError, ValueError):
    """Bad input. The message names the file, the place and the fix; the exit status is 2."""
