"""The real kube-scheduler, asked which nodes pass its filters.

It posts those nodes to an extender, which notes them and lets none through. Nothing binds, so every waiting pod is
judged against the same cluster.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from moorage.local.processes import Process
from moorage_sandbox.binaries import program
from tests.support import manifests as m
from tests.support.waiting import eventually

LAST = "last"


class Verdict(NamedTuple):
    feasible: set[str]
    message: str


def ask_kube_scheduler(cluster, folder):
    """The verdict on each waiting pod, by its name."""
    api, feasible = cluster.api, {}
    # Pods are judged one at a time, by priority. Those that wait for a device claim are passed over in silence.
    api.create(m.priority_class(LAST, -1))
    eventually(lambda: api.create(m.pod(LAST, scheduler="oracle", priorityClassName=LAST)))
    with _extender(feasible) as url:
        config = folder / "kube-scheduler.json"
        config.write_text(json.dumps(_configuration(cluster.kubeconfig, url)))
        argv = [program("kube-scheduler"), f"--config={config}", "--secure-port=0"]
        with Process("kube-scheduler", argv, log=folder / "kube-scheduler.log") as scheduler:
            eventually(lambda: scheduler.check() or api.condition(LAST), timeout=240)
            scheduler.kill()
    waiting = api.list("Pod", fieldSelector=f"spec.nodeName=,metadata.name!={LAST}")
    messages = {pod["metadata"]["name"]: pod["status"].get("conditions", [{}])[0].get("message", "") for pod in waiting}
    return {name: Verdict(feasible.get(name, set()), message) for name, message in messages.items()}


def _configuration(kubeconfig, extender_url):
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        # Preemption and the release of device claims would change the cluster.
        "profiles": [{"schedulerName": "oracle", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [{"urlPrefix": extender_url, "filterVerb": "filter", "nodeCacheCapable": True}],
    }


@contextmanager
def _extender(feasible):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            feasible[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
