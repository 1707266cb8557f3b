"""Moorage's services as real processes."""

from moorage.local.processes import Process
from moorage_cli.main import MOORAGE

SCHEDULING_SERVICES = ("watcher", "scheduler-core", "binder")


class Stack:
    """`stack["binder"]` is a `Process`: kill, start, restart, stop, pause, resume, output."""

    def __init__(self, kubeconfig, nats_url, folder):
        self.env = {"MOORAGE_KUBECONFIG": str(kubeconfig), "MOORAGE_NATS_URL": nats_url}
        self.processes = {}
        self._folder = folder

    def __getitem__(self, name):
        return self.processes[name]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()

    def add(self, command, *arguments, env=None, niceness=0):
        """Starts one more process. A second binder is called "binder-2"."""
        replicas = sum(process.argv[len(MOORAGE)] == command for process in self.processes.values())
        name = f"{command}-{replicas + 1}" if replicas else command
        argv, log = [*MOORAGE, command, *arguments], self._folder / f"{name}.log"
        self.processes[name] = Process(name, argv, log=log, env=self.env | (env or {}), niceness=niceness)
        return self[name].start()

    def start(self, **settings):
        """Starts the three services. `node_order="binpacking"` sets `--node-order` for whichever has it."""
        self.env |= {f"MOORAGE_{name.upper()}": str(value) for name, value in settings.items()}
        for service in SCHEDULING_SERVICES:
            self.add(service)
        return self
