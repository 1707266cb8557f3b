"""Three JetStream servers on loopback."""

from contextlib import ExitStack, contextmanager

from moorage.local.nats_server import nats_server
from moorage.local.scratch import LOOPBACK, reserved_port


@contextmanager
def nats_cluster():
    """The servers, by their names."""
    with ExitStack() as stack:
        routes = [f"nats://{LOOPBACK}:{stack.enter_context(reserved_port())}" for _ in range(3)]
        servers = {}
        for number, route in enumerate(routes):
            flags = [f"--name=n{number}", "--cluster_name=test", f"--cluster={route}", f"--routes={','.join(routes)}"]
            servers[f"n{number}"] = server = stack.enter_context(nats_server(*flags))
            stack.callback(server.kill)
        yield servers
