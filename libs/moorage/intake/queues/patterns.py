"""Regular expressions as YuniKorn's files have them: RE2, unanchored."""

from collections.abc import Callable

import re2

from moorage.intake.checks.problems import quoted

Matcher = Callable[[str], object]
"""Gives something true for a text that matches."""

_QUIET = re2.Options()
_QUIET.log_errors = False
_QUIET.max_mem = 2**18  # Matching is linear, but a program of RE2's default 8 MiB takes a quarter of a second to make.


def matcher_of(pattern: str) -> Matcher:
    try:
        return re2.compile(pattern, _QUIET).search
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(f"{quoted(pattern)} is not a regular expression: {cause}") from None


class Patterns:
    """A comma-separated list of regular expressions. `in` asks whether any of them matches."""

    def __init__(self, text: str) -> None:
        self.sources = tuple(filter(None, map(str.strip, text.split(","))))
        self._matchers = [matcher_of(source) for source in self.sources]

    def __contains__(self, text: str) -> bool:
        return any(matches(text) for matches in self._matchers)

    def __bool__(self) -> bool:
        return bool(self.sources)
