"""Runs the stand-ins. The arguments are a kubeconfig and, to run only some, their names."""

import asyncio
import sys

import uvloop

from moorage.kube.client import connect
from moorage.kube.paths import CORE, api_path
from moorage_sandbox.stand_ins.controller import Controller
from moorage_sandbox.stand_ins.kubelet import node_step, pod_step
from moorage_sandbox.stand_ins.provisioner import claim_step, volume_step

WATCHES = {
    "kubelet": [(node_step, "nodes", ""), (pod_step, "pods", "spec.nodeName!=")],
    "provisioner": [(claim_step, "persistentvolumeclaims", ""), (volume_step, "persistentvolumes", "")],
}


async def main(kubeconfig: str, *names: str) -> None:
    async with connect(kubeconfig) as kube, asyncio.TaskGroup() as tasks:
        for name in names or WATCHES:
            for next_step, resource, selector in WATCHES[name]:
                tasks.create_task(Controller(kube, next_step).run(api_path(CORE, resource), selector))


uvloop.run(main(*sys.argv[1:]))
