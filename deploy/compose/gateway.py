"""`gateway.py HOST PORT` passes each connection on PORT to one of the replicas called HOST."""

import asyncio
import sys
from contextlib import closing, suppress

HOST, PORT = sys.argv[1], int(sys.argv[2])


async def pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while chunk := await source.read(65536):
            sink.write(chunk)
            await sink.drain()


async def forward(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    with closing(to_client), suppress(OSError):
        from_replica, to_replica = await asyncio.open_connection(HOST, PORT)
        await asyncio.gather(pour(from_client, to_replica), pour(from_replica, to_client))


async def serve() -> None:
    await (await asyncio.start_server(forward, port=PORT)).serve_forever()


asyncio.run(serve())
