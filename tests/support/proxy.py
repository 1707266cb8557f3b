"""A TCP proxy on loopback that can be cut, silenced or slowed."""

import asyncio
import threading
from contextlib import contextmanager

import uvloop

from moorage.local.scratch import LOOPBACK, reserved_port


class Proxy:
    def __init__(self, port, target_port):
        self.port = port
        self.delay_s = 0
        """Added to every answer."""
        self.passes_requests = True
        self.passes_answers = True
        self._target_port = target_port
        self._refusing = False
        self._links = set()
        self._loop = uvloop.new_event_loop()

    def rerouted(self, kubeconfig):
        """A copy of a kubeconfig that leads through this proxy."""
        copy = kubeconfig.with_name(f"{kubeconfig.name}-through-{self.port}")
        copy.write_text(kubeconfig.read_text().replace(f"{LOOPBACK}:{self._target_port}", f"{LOOPBACK}:{self.port}"))
        return copy

    def cut(self):
        """Resets every connection, now and until `heal`."""
        self._refusing = True
        self._call(self._reset_all())

    def silence(self):
        """Connections stay open, and nothing gets through."""
        self.passes_requests = self.passes_answers = False

    def heal(self):
        """Connections that have lost bytes are reset."""
        self._call(self._reset_all())
        self._refusing = False
        self.passes_requests = self.passes_answers = True

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _reset_all(self):
        links = list(self._links)
        for link in links:
            link.cancel()
        await asyncio.gather(*links, return_exceptions=True)

    def _accept(self, reader, writer):
        link = self._loop.create_task(self._link(reader, writer))
        self._links.add(link)
        link.add_done_callback(self._links.discard)
        link.add_done_callback(lambda _: writer.transport.abort())

    async def _link(self, reader, writer):
        if self._refusing:
            return
        try:
            answers, upstream = await asyncio.open_connection(LOOPBACK, self._target_port)
            try:
                async with asyncio.TaskGroup() as pumps:
                    pumps.create_task(self._pump(reader, upstream, lambda: self.passes_requests, lambda: 0))
                    pumps.create_task(self._pump(answers, writer, lambda: self.passes_answers, lambda: self.delay_s))
            finally:
                upstream.close()
        except* (OSError, EOFError, RuntimeError):
            pass

    async def _pump(self, reader, writer, passes, delay_s):
        """Each piece is delayed from its own arrival, so that delays do not add up."""
        on_the_way = asyncio.Queue(64)

        async def deliver():
            while True:
                due, data = await on_the_way.get()
                if due > self._loop.time():
                    await asyncio.sleep(due - self._loop.time())
                if not data:
                    raise EOFError
                if passes():
                    writer.write(data)
                    await writer.drain()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(deliver())
            while data := await reader.read(1 << 20):
                await on_the_way.put((self._loop.time() + delay_s(), data))
            await on_the_way.put((0, b""))


@contextmanager
def proxy_to(target_port, address=LOOPBACK):
    with reserved_port() as port:
        proxy = Proxy(port, target_port)
        thread = threading.Thread(target=proxy._loop.run_forever, daemon=True)
        thread.start()
        server = proxy._call(asyncio.start_server(proxy._accept, address, port, backlog=1024))
        try:
            yield proxy
        finally:
            proxy._loop.call_soon_threadsafe(server.close)
            proxy.cut()
            proxy._loop.call_soon_threadsafe(proxy._loop.stop)
            thread.join()
            proxy._loop.close()


@contextmanager
def proxied_kubeconfig(plane, kubeconfig=None):
    """A proxy in front of the API server, and a copy of the kubeconfig that goes through it."""
    with proxy_to(int(plane.url.rpartition(":")[2])) as proxy:
        path = plane.folder / f"kubeconfig-through-{proxy.port}"
        text = (kubeconfig or plane.kubeconfig).read_text()
        path.write_text(text.replace(plane.url, f"https://{LOOPBACK}:{proxy.port}"))
        yield proxy, path
