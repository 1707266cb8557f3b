"""Every page in both themes, over an hour of a made-up cluster: `python -m tests.console.screenshots FOLDER`."""

import random
import sys
from pathlib import Path

from msgspec.structs import replace

from moorage.local.nats_server import nats_server
from moorage.local.scratch import scratch_folder
from moorage.model.nodes import ZONE_LABEL, Taint, TaintEffect
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase
from moorage.model.policies import Names, RemovePodsViolatingNodeTaints, Scope
from moorage.runtime.clock import now_ms
from tests.support import records as r
from tests.support.browser import chromium, visit
from tests.support.scripted import Script, console_on

GPU = "nvidia.com/gpu"
MAINTENANCE = Taint("maintenance", "", TaintEffect.NO_SCHEDULE)
STEP_S = 20
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}]
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: analytics
            resources: {guaranteed: {vcore: 1600, memory: 6Ti}, max: {vcore: 3200, memory: 12Ti}}
            queues:
              - {name: etl, resources: {guaranteed: {vcore: 1100}, max: {vcore: 2400}}}
              - name: adhoc
                resources: {guaranteed: {vcore: 300}, max: {vcore: 700}}
                limits: [{users: ["*"], maxresources: {vcore: 500}}]
          - name: ml
            resources: {guaranteed: {vcore: 1400, nvidia.com/gpu: 192}}
            queues:
              - {name: training, resources: {guaranteed: {vcore: 1000, nvidia.com/gpu: 160}}}
              - {name: inference, resources: {guaranteed: {vcore: 400, nvidia.com/gpu: 32}, max: {vcore: 800}}}
          - {name: ci, maxapplications: 40, resources: {guaranteed: {vcore: 300}, max: {vcore: 900}}}
          - {name: web, resources: {guaranteed: {vcore: 600}, max: {vcore: 1000}}}
"""
JOBS = [  # Queue, name, chance in a step, pods, CPUs, GiB, GPUs, minutes.
    ("analytics.etl", "spark-etl", 0.42, 36, 4, 18, 0, 11),
    ("analytics.adhoc", "query", 0.5, 20, 4, 12, 0, 8),
    ("ml.training", "train", 0.13, 5, 32, 160, 8, 16),
    ("ml.inference", "embed", 0.16, 5, 8, 32, 1, 18),
    ("ci", "build", 0.9, 14, 2, 4, 0, 6),
    ("web", "storefront", 0.12, 24, 1, 2, 0, 50),
]
PAGES = [
    "overview", "queues", "queue?path=root.analytics.adhoc", "applications", "application?id=finetune", "gangs",
    "nodes", "node?name=gpu-3", "waiting", "pods", "pod?name=ml/giant-0", "moves", "evictions", "search?q=tra",
]  # fmt: skip


def nodes():
    for number in range(180):
        labels = {ZONE_LABEL: f"eu-west-1{'abc'[number % 3]}", "pool": "gpu" if number < 30 else "general"}
        if number < 30:
            yield r.node(f"gpu-{number}", 64, 512, labels=labels, more={GPU: 8})
        else:
            taints = (MAINTENANCE,) * (number % 41 == 0)
            yield r.node(f"node-{number}", 32, 128, labels=labels, taints=taints, cordoned=number in (77, 140))


def job(script, queue, name, count, cpu, memory, gpus, **fields):
    namespace = queue.partition(".")[0]
    if queue == "web":
        fields["owner"] = Owner("ReplicaSet", name, name)
    if gpus == 8:
        group = r.pod_group(name, count, namespace=namespace)
        script.put(Kind.PLUGIN_GROUPS, group)
        fields["gang"] = r.member_of(group)
    traits = {"memory": memory, "more": {GPU: gpus}, "namespace": namespace, "user": f"{namespace}-runner", **fields}
    pods = [
        r.pod(f"{name}-{n}", cpu, app=name, queue=f"root.{queue}", labels={"app": name}, **traits) for n in range(count)
    ]
    script.submit(pods)
    return [pod.uid for pod in pods]


def drain(script):
    """Taints two nodes, and lets the descheduler move their Deployments' pods."""
    before = {uid: entry.pod for uid, entry in script.state.pods.items()}
    for name in ("node-50", "node-51"):
        script.put(Kind.NODES, replace(script.get(Kind.NODES, name), taints=(MAINTENANCE,)))
    script.deschedule("keep-taints", RemovePodsViolatingNodeTaints(Scope(Names(include=("web",)))))
    evicted = [pod for uid, pod in before.items() if uid not in script.state.pods]
    new = {"node": "", "phase": Phase.PENDING, "ready": False}
    script.submit(replace(pod, uid=f"{pod.uid}-b", name=f"{pod.name}-b", **new) for pod in evicted)


def an_hour():
    dice, endings = random.Random(4), {}
    script = Script(nodes(), QUEUES, ("analytics", "ml", "ci", "web"), start_ms=now_ms() - 3_600_000)
    for step in range(3600 // STEP_S):
        for queue, name, chance, count, cpu, memory, gpus, minutes in JOBS:
            if dice.random() < chance * (1.25 if 60 < step < 100 or step > 150 else 0.85):
                uids = job(
                    script, queue, f"{name}-{4100 + step}", dice.randint(count // 2, count * 3 // 2), cpu, memory, gpus
                )
                endings.setdefault(step + round(minutes * dice.uniform(1.5, 4.5)), []).extend(uids)
        if step == 160:
            job(script, "ml.training", "finetune", 24, 32, 160, 8)
            job(script, "ml.inference", "giant", 2, 48, 600, 4, select={"pool": "gpu"})
        if step == 172:
            drain(script)
        script.delete(endings.pop(step, [])).wait(STEP_S)
    return script


def main(folder):
    folder.mkdir(exist_ok=True)
    script = an_hour()
    with (
        nats_server() as nats,
        scratch_folder() as scratch,
        console_on(nats.url, scratch) as console,
        chromium() as browser,
    ):
        script.publish(nats.url)
        console.wait_for(script.engine.position)
        for theme in ("light", "dark"):
            script.heartbeat().publish(nats.url)
            page = browser.new_page(viewport={"width": 1400, "height": 900}, color_scheme=theme)
            page.on("pageerror", lambda error: print(error))
            for address in PAGES:
                visit(page, console.url, address)
                page.screenshot(path=folder / f"{address.partition('?')[0]}-{theme}.png", animations="disabled")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
