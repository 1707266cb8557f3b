"""The ceiling: a process that decides nothing and only makes writes that were worked out beforehand."""

import asyncio
import signal
import sys
from pathlib import Path
from typing import Any

import msgspec
import uvloop

from moorage.kube.client import JSON, MERGE_PATCH, connect

CONCURRENCY = 64


class Write(msgspec.Struct):
    method: str
    path: str
    body: Any = None
    query: dict[str, str] | None = None
    until: str = ""
    """Repeat it until the answer holds this text."""


Plan = list[list[list[Write]]]
"""Phases, one after another, of concurrent sequences of writes."""


async def follow(kube, sequences):
    for sequence in sequences:
        for write in sequence:
            content_type = MERGE_PATCH if write.method == "PATCH" else JSON
            while True:
                response = await kube.request(write.method, write.path, write.body, content_type, write.query)
                if write.until.encode() in response.check().body:
                    break
                await asyncio.sleep(0.25)


async def main(kubeconfig, plan):
    async with connect(kubeconfig) as kube:
        for phase in msgspec.json.decode(plan, type=Plan):
            sequences = iter(phase)
            await asyncio.gather(*(follow(kube, sequences) for _ in range(CONCURRENCY)))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], Path(sys.argv[2]).read_bytes()))
    signal.pause()  # Like a scheduler, it stays to be measured.
