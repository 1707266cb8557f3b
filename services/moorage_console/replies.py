"""JSON answers and errors. A long answer is written as it is worked out, and never held whole."""

from collections.abc import Iterator
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from moorage_console.slices import Turn

JSON = "application/json"
_CHUNK_BYTES = 1 << 16
_MAX_DIGITS = 18
_CLIENT_WENT_AWAY = 499

Object = dict[str, Any]


def reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type=JSON, charset="utf-8")


async def stream(request: web.Request, value: object) -> web.StreamResponse:
    """Iterators stand for arrays, in `value` itself or in objects that are reached through objects and iterators."""
    response = await begin_stream(request)
    turn, chunk = Turn(), bytearray()
    for piece in _pieces(value):
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            await response.write(bytes(chunk))
            chunk.clear()
        if turn.is_over:
            await turn.give_way()
    await response.write_eof(bytes(chunk))
    return response


async def begin_stream(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse()
    response.content_type, response.charset = JSON, "utf-8"
    await response.prepare(request)
    return response


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ConnectionResetError:
        return web.Response(status=_CLIENT_WENT_AWAY)
    except web.HTTPError as error:
        response = reply({"status_code": error.status, "message": error.text, "description": error.text}, error.status)
        response.headers.update(
            {name: error.headers[name] for name in ("Allow", "Retry-After") if name in error.headers}
        )
        return response


def number(request: web.Request, name: str, default: int, least: int = 0) -> int:
    text = request.query.get(name, "")
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS and int(text) >= least):
        raise web.HTTPBadRequest(text=f"{name} must be a whole number, {least} or more")
    return int(text)


def _pieces(value: object) -> Iterator[bytes]:
    try:
        whole = msgspec.json.encode(value)
    except TypeError:
        yield from _open_pieces(value)
    else:
        yield whole


def _open_pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        for index, (name, member) in enumerate(value.items()):
            yield (b"," if index else b"{") + msgspec.json.encode(name) + b":"
            yield from _pieces(member)
        yield b"}"
    else:
        yield b"["
        for index, item in enumerate(value):
            if index:
                yield b","
            yield from _pieces(item)
        yield b"]"
