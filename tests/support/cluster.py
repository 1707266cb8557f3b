"""One control plane that many tests use in turn. It is put back as it was, directly in etcd, in milliseconds."""

import subprocess

from tests.support import etcd
from tests.support.api import Api

MAX_TRANSACTION_STEPS = 128


class Cluster:
    def __init__(self, plane):
        self.plane = plane
        self.api = Api(plane)
        self.kubeconfig = plane.kubeconfig
        self.kubeconfig_for = plane.kubeconfig_for
        self._pristine = self._contents()

    def kubectl(self, *arguments, input=None):
        done = subprocess.run(self.plane.kubectl(*arguments), input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def reset(self):
        self.plane.stand_ins.kill()
        self.plane.controllers.kill()
        for server in (self.plane.etcd, self.plane.apiserver):
            server.resume()
            server.start()
        # Again until nothing is left, since a write from a process just killed may still be on its way.
        while steps := self._steps_back():
            for start in range(0, len(steps), MAX_TRANSACTION_STEPS):
                etcd.call(self.plane, "txn", {"success": steps[start : start + MAX_TRANSACTION_STEPS]})
        self.api = Api(self.plane)

    def _contents(self):
        return {
            entry["key"]: entry["value"] for entry in etcd.call(self.plane, "range", etcd.under("/registry/"))["kvs"]
        }

    def _steps_back(self):
        now = self._contents()
        added = [{"request_delete_range": {"key": key}} for key in now.keys() - self._pristine.keys()]
        changed = [{"request_put": {"key": key, "value": value}} for key, value in self._pristine.items() - now.items()]
        return added + changed
