"""Pages and searches."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from aiohttp import web

from moorage_console.replies import Object, number

PAGE = 50
MAX_PAGE = 500

Item = TypeVar("Item")


def page(request: web.Request, items: Sequence[Item], describe: Callable[[Item], Object]) -> Object:
    limit = min(number(request, "limit", PAGE, least=1), MAX_PAGE)
    offset = number(request, "offset", 0)
    if offset >= len(items):  # The list has shrunk under an open page.
        offset = max(len(items) - 1, 0) // limit * limit
    rows = [describe(item) for item in items[offset : offset + limit]]
    return {"total": len(items), "offset": offset, "limit": limit, "rows": rows}


def searched(request: web.Request) -> str:
    return request.query.get("q", "").strip().lower()


def nonzero(amounts: dict[str, int]) -> dict[str, int]:
    return {name: amount for name, amount in amounts.items() if amount}
