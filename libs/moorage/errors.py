"""The base of every error that is meant for a person."""


class MoorageError(Exception):
    """Its message names what is wrong and where. The command line prints it in place of a traceback."""
