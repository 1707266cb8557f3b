"""Runs all stand-ins against the cluster whose kubeconfig is the one argument."""

import asyncio
import sys

import uvloop

from moorage.kube.client import connect
from moorage.kube.paths import CORE, api_path
from moorage_sandbox.stand_ins.controller import Controller
from moorage_sandbox.stand_ins.kubelet import node_step, pod_step
from moorage_sandbox.stand_ins.provisioner import claim_step, volume_step


async def main(kubeconfig: str) -> None:
    async with connect(kubeconfig) as kube, asyncio.TaskGroup() as tasks:
        tasks.create_task(Controller(kube, node_step).run(api_path(CORE, "nodes")))
        tasks.create_task(Controller(kube, pod_step).run(api_path(CORE, "pods"), "spec.nodeName!="))
        tasks.create_task(Controller(kube, claim_step).run(api_path(CORE, "persistentvolumeclaims")))
        tasks.create_task(Controller(kube, volume_step).run(api_path(CORE, "persistentvolumes")))


uvloop.run(main(sys.argv[1]))
