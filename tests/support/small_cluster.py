"""A small cluster with one of everything that the console shows. Its log is old, so its clock stands still."""

from msgspec.structs import replace

from moorage.model.nodes import ZONE_LABEL, Taint, TaintEffect
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Submission
from moorage.model.policies import RemovePodsViolatingNodeTaints
from tests.support import records as r
from tests.support.scripted import Script

MARKUP = """<img/src=x/onerror=alert(1)>"'&amp;#?%</td>"""
QUEUES = f"""
partitions:
  - name: default
    placementrules:
      - name: provided
        filter: {{type: deny, users: [mallory]}}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: batch
            maxapplications: 5
            resources: {{guaranteed: {{vcore: 1}}, max: {{vcore: 3, memory: 10Gi}}}}
            properties: {{preemption.delay: 90s, note: '{MARKUP.replace("'", "''")}'}}
            limits:
              - {{users: [alice], maxresources: {{vcore: 3}}, maxapplications: 2}}
              - {{groups: [dev], maxresources: {{vcore: 3}}}}
          - name: ml
            queues: [{{name: training}}]
          - name: web
"""


def small_cluster():
    nodes = [r.node(name, 4, labels={ZONE_LABEL: zone}) for name, zone in (("a", "east"), ("b", "east"))]
    nodes.append(r.node(MARKUP, 4, labels={ZONE_LABEL: MARKUP, MARKUP: MARKUP}, more={MARKUP: 1}, cordoned=True))
    script = Script(nodes, QUEUES, start_ms=r.START_MS)
    script.submit([r.pod("agent", 0.5, scheduler="default-scheduler", node="a")])
    script.submit([r.pod("done", app="finished", queue="root.web")]).wait(10).delete(["done"]).wait(60)

    web = {"app": "shop", "queue": "root.web", "owner": Owner("ReplicaSet", "shop", "shop")}
    script.submit([r.pod("shop-1", node="a", **web)])
    script.put(Kind.NODES, replace(nodes[0], taints=(Taint(MARKUP, MARKUP, TaintEffect.NO_SCHEDULE),)))
    script.deschedule(MARKUP, RemovePodsViolatingNodeTaints()).submit([r.pod("shop-2", **web)])

    etl = {"app": "etl", "queue": "root.batch", "user": "alice", "groups": ("dev",), "labels": {"team": "data"}}
    script.submit(r.pod(f"etl-{number}", memory=1, **etl) for number in range(5))
    gang = r.task_groups("worker", worker=(3, 4))
    script.submit([r.pod("trainer", 4, app="train", queue="root.ml.training", gang=gang)])
    script.submit([r.pod("stray", app="stray", queue="root.batch", user="mallory")]).delete(["stray"])
    marked = {"app": MARKUP, "queue": "root.web", "user": MARKUP, "labels": {MARKUP: MARKUP}}
    script.submit([r.pod(MARKUP, 0.1, select={MARKUP: "absent"}, **marked)])
    script.submit([replace(r.pod("torn"), submission=Submission(conflict=MARKUP, conflict_rejects=True))])
    return script.submit([r.pod("gated", gated=True)]).wait(20)
