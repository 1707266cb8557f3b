"""URL paths of the Kubernetes API."""

import re
from urllib.parse import quote

CORE = "/api/v1"

_is_plain = re.compile(r"[a-z0-9][a-z0-9.-]*").fullmatch


def api_path(api: str, resource: str, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
    """The path of a collection or, with a name, of one object. No namespace or name can lead to another path."""
    path = f"{api}/namespaces/{_segment(namespace)}/{resource}" if namespace else f"{api}/{resource}"
    if name is None:
        return path
    return f"{path}/{_segment(name)}/{subresource}" if subresource else f"{path}/{_segment(name)}"


def _segment(text: str) -> str:
    if _is_plain(text):
        return text
    # The server decodes %2F before it routes, so quoting cannot make a slash safe.
    if text in ("", ".", "..") or "/" in text:
        raise ValueError(f"{text!r} is not a valid Kubernetes name")
    return quote(text, safe="")
