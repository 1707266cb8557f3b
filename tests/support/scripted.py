"""A cluster played by a script against the real engine, and the real console serving the log that results."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import urllib3
from msgspec.structs import replace

from moorage.bus.connection import connect
from moorage.bus.names import CORE
from moorage.bus.options import BusOptions, LogLimits
from moorage.bus.provision import create_log
from moorage.bus.writers import append_unfenced
from moorage.engine.descheduling.planner import plan_pass
from moorage.intake.queues.config import read_queue_file
from moorage.local.processes import Process
from moorage.local.scratch import reserved_port
from moorage.model.cluster import Namespace
from moorage.model.decisions import Bind, Evict
from moorage.model.frames import Reported
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.model.policies import Policy, PolicySource, Profile
from moorage.model.queues import ConfigUpdate
from moorage.model.results import Action, Outcome, Result
from moorage.model.settings import Settings
from moorage.offline.log import VirtualLog
from moorage.offline.scenario import Scenario
from moorage.runtime.clock import now_ms
from moorage_cli.main import MOORAGE
from tests.support.waiting import eventually

_PODS_PER_FRAME = 500


class Script(VirtualLog):
    """Binds succeed at once, and evicted pods go at once."""

    def __init__(self, nodes, queues="", namespaces=("default",), start_ms=None, listeners=()):
        self.unpublished = []
        objects = {Kind.NODES: list(nodes), Kind.NAMESPACES: [Namespace(name) for name in namespaces]}
        if queues:
            config, problems = read_queue_file(queues)
            assert config, problems
            objects[Kind.CONFIG] = [ConfigUpdate(config)]
        scenario = Scenario(start_ms or now_ms(), Settings(), objects)
        super().__init__(scenario, [lambda _, frame: self.unpublished.append(frame), *listeners])
        self.state = self.engine.state

    def submit(self, pods):
        for count, pod in enumerate(pods, 1):
            self.put(Kind.PODS, replace(pod, created_ms=self.now_ms))
            if count % _PODS_PER_FRAME == 0:
                self.report()
        return self.settle()

    def delete(self, uids):
        for uid in uids:
            self.remove(Kind.PODS, uid)
        return self.settle()

    def wait(self, seconds):
        self.now_ms += round(seconds * 1000)
        return self.settle()

    def deschedule(self, name, *strategies):
        """One pass under a new policy."""
        self.put(Kind.POLICIES, Policy(PolicySource("Descheduler", name), (Profile(name, strategies),)))
        self.report()
        for frame in plan_pass(self.state, self.now_ms).frames():
            self.append(frame)
        return self.settle()

    def heartbeat(self):
        """Brings the script's clock to the real one, with every watch healthy."""
        self.now_ms = max(self.now_ms, now_ms())
        for kind in Kind:
            self._changes(kind)
        return self.settle()

    def nudge(self):
        """Moves the log on by a frame that changes nothing."""
        self._observe(Kind.NAMESPACES, [], [])
        return self

    def settle(self):
        self.report()
        while frame := self.engine.decide(self.now_ms, _PODS_PER_FRAME):
            self.append(frame)
            if results := [result for decision in frame.decisions for result in self._carry_out(decision)]:
                self.append(Reported(self.now_ms, results))
            self.report()
        return self

    def publish(self, nats_url):
        """Appends what has happened since the last call to a real log."""
        frames, self.unpublished = self.unpublished, []

        async def append():
            async with connect(BusOptions(nats_url), "script") as bus:
                log = await create_log(bus, LogLimits())
                for frame in frames:
                    position = await append_unfenced(log, CORE, frame)
                assert position == self.engine.position

        with ThreadPoolExecutor(1) as thread:  # The browser's driver keeps a loop running in this thread.
            thread.submit(asyncio.run, append()).result()

    def _carry_out(self, decision):
        if isinstance(decision, Bind):
            pod = self.state.pods[decision.uid].pod
            self.put(
                Kind.PODS, replace(pod, node=decision.node, phase=Phase.RUNNING, ready=True, started_ms=self.now_ms)
            )
            yield Result(Action.BIND, pod.ref, decision.node, decision.attempt, Outcome.DONE)
        elif isinstance(decision, Evict):
            for victim in decision.victims:
                self.remove(Kind.PODS, victim.pod.uid)
                yield Result(Action.EVICT, victim.pod, victim.node, decision.attempt, Outcome.DONE)


class Client:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"

    def request(self, path, method="GET", **options):
        return urllib3.request(method, self.url + path, retries=False, timeout=60, **options)

    def get(self, path, **query):
        response = self.request(path, fields=query)
        assert response.status == 200, response.data
        return response.json()

    def metrics(self):
        """Each sample's value, by its name and labels as written."""
        lines = self.request("/ws/v1/metrics").data.decode().splitlines()
        return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}

    def wait_for(self, position):
        def reached():
            try:
                return self.get("/api/status")["position"] >= position
            except urllib3.exceptions.HTTPError:
                return False

        eventually(reached, timeout=120)


@contextmanager
def console_on(nats_url, folder, *options):
    with reserved_port() as port:
        argv = [*MOORAGE, "console", f"--nats-url={nats_url}", f"--console-port={port}", *options]
        with Process("console", argv, log=folder / "console.log") as process:
            client = Client(port)
            client.process = process
            try:
                yield client
            finally:
                print(process.output())
        assert "Traceback" not in process.output()
