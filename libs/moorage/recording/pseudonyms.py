"""Renames word by word, so that names made of other names (keys, queue paths, generated ids) still agree."""

import re
import secrets
from functools import lru_cache
from hashlib import blake2s

_ENGINE_WORDS = """root default recovery yunikorn moorage scheduler autogen uniqueautogen dot app ask move user group
    applications members nobody namespace parentqueue name kube system d8 critical cluster component true false"""
_KUBERNETES_WORDS = """kubernetes k8s io topology zone region hostname node unschedulable failure domain beta scheduling
    x volcano sh metadata cpu memory pods ephemeral storage hugepages 2mi 1gi nvidia amd com gpu metrics metricresource
    replicaset statefulset daemonset replicationcontroller job configmap descheduler file pending running succeeded
    failed unknown ready podscheduled podreadytostartcontainers initialized containersready spark role ray type is"""
_CEL_NAMES = """device driver attributes capacity cel bind has in null size contains startsWith endsWith matches
    lowerAscii upperAscii compareTo isGreaterThan isLessThan isInteger asInteger asApproximateFloat add sub sign major
    minor patch exists exists_one all map filter orValue hasValue value int double string bool"""
KEPT_WORDS = frozenset(_ENGINE_WORDS.split() + _KUBERNETES_WORDS.split())
"""The engine reads these, or puts them into names."""
_CEL_WORDS = frozenset(_CEL_NAMES.split())
_WORD = r"(?P<word>[^\W_]+)"
# A number that is a whole name may be compared as one, or be the engine's own.
_NAME = re.compile(rf"(?<![^/])-?[0-9]{{1,9}}(?![^/])|^0\.0\.0\.0$|{_WORD}")
_PATTERN = re.compile(rf"\\.|\[(?:.-.)+\]|\{{[0-9,]*\}}|\(\?[imsU]+|{_WORD}")
_CEL = re.compile(r"""(?:quantity|semver)\(\s*["'][^"']*["']|(?P<text>"[^"]*"|'[^']*')|(?P<name>[^\W\d]\w*)|\d\w*""")


class Pseudonyms:
    """The key is random and kept nowhere, so that names cannot be guessed and checked."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)
        self.name = lru_cache(maxsize=2**16)(self._name)

    def pattern(self, text: str) -> str:
        """A regular expression still matches if it was made of whole words."""
        return _PATTERN.sub(self._replace, text)

    def expression(self, text: str) -> str:
        def rename(match: re.Match[str]) -> str:
            own = match["text"] or (match["name"] and match["name"] not in _CEL_WORDS)
            return self.name(match[0]) if own else match[0]

        return _CEL.sub(rename, text)

    def digest(self, text: str) -> bytes:
        return blake2s(text.encode(errors="replace"), key=self._key).digest()

    def _name(self, text: str) -> str:
        return _NAME.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        word = match["word"]
        if word is None or (lower := word.lower()) in KEPT_WORDS:
            return match[0]
        letters = [chr(ord("a") + byte % 26) for byte in self.digest(lower)[: 7 if len(word) < 8 else 10]]
        if word != lower:
            # Queue names ignore case and other names do not, so spellings differ in case alone.
            capitals = self.digest(word)[0] | 1
            letters = [letter.upper() if capitals >> index & 1 else letter for index, letter in enumerate(letters)]
        return "".join(letters)
