"""Files, folders and standard input to documents: the one way that every command reads its input."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from moorage.intake import syntax
from moorage.intake.errors import FieldError, FieldPath, IntakeError, format_path
from moorage.intake.wire import convert

T = TypeVar("T")

MAX_FILE_BYTES = 2**30
STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(slots=True)
class Document:
    """One YAML or JSON document, or one item of a List. See `syntax` for what its data holds."""

    source: str
    data: Any
    text: str = field(default="", repr=False)
    index: int = 0
    """Which document of the text this is, or is part of."""
    prefix: FieldPath = ()

    @property
    def kind(self) -> str:
        return _text_at(self.data, "kind")

    @property
    def api_version(self) -> str:
        return _text_at(self.data, "apiVersion")

    def line(self, path: FieldPath = ()) -> int:
        return self.lines([path])[0]

    def lines(self, paths: Iterable[FieldPath]) -> list[int]:
        """0 where unknown. This parses the text again, so ask once, and only when there is something to report."""
        return syntax.find_lines(self.text, [(self.index, *self.prefix, *path) for path in paths])

    def error(self, cause: str, path: FieldPath = ()) -> IntakeError:
        name = "/".join(filter(None, (_text_at(self.data, "metadata", key) for key in ("namespace", "name"))))
        parts = (_place(self.source, self.line(path)), f"{self.kind} {name}".strip(), format_path(path), cause)
        return IntakeError(": ".join(filter(None, parts)))

    def convert(self, into: type[T]) -> T:
        try:
            return convert(self.data, into)
        except FieldError as error:
            raise self.error(error.cause, error.path) from None


def read_documents(paths: Iterable[str | Path]) -> list[Document]:
    """A folder stands for the YAML and JSON files in and below it, and `-` for standard input."""
    return [document for path in paths for file in files_at(path) for document in _read(file)]


def files_at(path: str | Path) -> list[str]:
    folder = Path(path)
    if path == STANDARD_INPUT or not folder.is_dir():
        return [str(path)]
    files = [
        str(file)
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    if not files:
        raise IntakeError(f"{path}: the folder holds no .yaml, .yml or .json file")
    return files


def parse_documents(content: str | bytes, source: str) -> list[Document]:
    """Empty documents are left out, and a List gives its items."""
    try:
        # JSON's rule tells UTF-8 from UTF-16 and UTF-32, with or without a byte order mark, and serves YAML as well.
        text = content if isinstance(content, str) else content.decode(json.detect_encoding(content))
        # Files joined with `cat` have a mark at the start of each.
        text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        values = syntax.parse(text)
    except UnicodeError:
        raise IntakeError(f"{source}: not UTF-8 or UTF-16 text") from None
    except syntax.MalformedError as error:
        raise IntakeError(f"{_place(source, error.line)}: {error.cause}") from None
    return [item for index, data in enumerate(values) for item in _items(Document(source, data, text, index))]


def _read(path: str) -> list[Document]:
    source = "standard input" if path == STANDARD_INPUT else path
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else Path(path).open("rb") as file:
            oversized = path != STANDARD_INPUT and Path(path).stat().st_size > MAX_FILE_BYTES
            content = b"" if oversized else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise IntakeError(f"{source}: {error.strerror}") from None
    if oversized or len(content) > MAX_FILE_BYTES:
        raise IntakeError(f"{source}: larger than {MAX_FILE_BYTES >> 20} MiB")
    return parse_documents(content, source)


def _items(document: Document) -> Iterator[Document]:
    data = document.data
    items: Any
    if isinstance(data, list) and data and all(_text_at(item, "kind") for item in data):
        items, prefix, implied = data, document.prefix, {}
    elif document.kind.endswith("List") and "items" in data:
        items, prefix = data["items"] or [], (*document.prefix, "items")
        # The API server's own lists name the kind once.
        implied = {"kind": document.kind.removesuffix("List"), "apiVersion": document.api_version}
    else:
        if data is not None:
            yield document
        return
    if not isinstance(items, list):
        raise document.error("expected a list", ("items",))
    for position, item in enumerate(items):
        whole = implied | item if isinstance(item, dict) and "kind" not in item else item
        yield from _items(Document(document.source, whole, document.text, document.index, (*prefix, position)))


def _text_at(data: Any, *keys: str) -> str:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) else ""


def _place(source: str, line: int) -> str:
    return f"{source}:{line}" if line else source
