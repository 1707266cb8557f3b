"""Takes manifests through everything that reads objects, as the services would."""

import json

import msgspec

from moorage.bus.codec import decode_frame, encode_frame
from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.engine import Engine
from moorage.engine.explaining.explainer import Explainer, is_waiting
from moorage.intake.documents import parse_documents
from moorage.model.checkpoints import Part
from moorage.model.settings import Settings
from moorage.offline.manifests import scenario_of
from moorage.offline.simulation import Simulation

NOW_MS = 1_800_000_000_000
PLAYED_MS = 1_800_000


def scenario_from(manifests):
    return scenario_of(parse_documents("\n".join(map(json.dumps, manifests)), "input"), Settings(), NOW_MS, timed=True)


def play(manifests):
    """The pods that were placed, and why each other waits. Every frame must survive the log."""
    scenario = scenario_from(manifests)
    simulation = Simulation(scenario, [through_the_log])
    simulation.run(scenario.start_ms + PLAYED_MS)
    state = restored(simulation.log.engine).state
    plan_pass(state, simulation.log.now_ms)
    explainer = Explainer(state)
    waiting = [entry for entry in state.pods.values() if is_waiting(entry) and not entry.placeholder]
    reasons = {str(entry.pod.ref): explainer.explain(entry).reason for entry in waiting}
    return simulation.cluster.fates.placements, reasons


def restored(engine):
    stored = msgspec.msgpack.encode(engine.checkpoint())
    return Engine.restore(msgspec.msgpack.decode(stored, type=list[Part]))


def through_the_log(_, frame):
    assert decode_frame(encode_frame(frame)) == frame
