"""What a queue may be called, in a configuration and in a placement alike."""

import re

ROOT = "root"
DEFAULT_QUEUE = "root.default"
"""Takes what no placement rule matches, if it exists."""
RECOVERY_QUEUE = "root.@recovery@"
"""Holds applications that already run but that no rule places. Nobody can submit to it."""

MAX_QUEUE_DEPTH = 32
NAME_RULE = "1 to 64 letters, digits or _ : # / @ -"

_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")


def is_queue_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def is_within(path: str, ancestor: str) -> bool:
    """Whether `path` is `ancestor` or lies below it."""
    return path == ancestor or path.startswith(ancestor + ".")
