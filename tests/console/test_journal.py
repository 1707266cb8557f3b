"""The journal sees only what frames name. Whatever happens, it must agree with a walk over the whole state."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.model.cluster import Namespace
from moorage.model.frames import Led
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.model.settings import Settings
from moorage_console import slices
from moorage_console.journal.journal import Journal
from moorage_console.survey import take_survey
from tests.support import records as r
from tests.support.scripted import Script


def disturb(script, dice, step):
    pods = [entry.pod for entry in script.state.pods.values()]
    some = dice.sample(pods, min(len(pods), 3))
    match dice.randrange(9):
        case 0:
            script.delete(pod.uid for pod in some)
        case 1:
            for pod in some:
                script.put(Kind.PODS, replace(pod, **dice.choice([{"phase": Phase.SUCCEEDED}, {"terminating": True}])))
        case 2:
            script._list(Kind.PODS, [pod for pod in pods if pod not in some])
        case 3:
            script.put(Kind.NAMESPACES, Namespace(f"ns-{dice.randrange(3)}"))
        case 4:
            names = dice.choice([("moorage",), ("moorage", "other")])
            script.append(Led(script.now_ms, script.engine.epoch + 1, Settings(scheduler_names=names)))
        case _:
            traits = {"namespace": f"ns-{dice.randrange(3)}", "scheduler": dice.choice(["moorage", "moorage", "other"])}
            traits |= {"app": f"app-{step // 3}", "priority": dice.randrange(3), "gated": dice.random() < 0.1}
            script.submit(
                r.pod(f"pod-{step}-{n}", dice.choice([0.5, 1, 3]), **traits) for n in range(dice.randrange(5))
            )
    script.wait(dice.choice([0, 1, 40]))


@pytest.mark.parametrize("seed", range(3))
async def test_it_agrees_with_the_state_also_after_a_checkpoint(seed):
    dice, script = random.Random(seed), Script([r.node("a"), r.node("b")], namespaces=["ns-0"], start_ms=r.START_MS)
    engine = Engine()
    journal = Journal(engine.state)
    for step in range(80):
        disturb(script, dice, step)
        for frame in script.unpublished:
            engine.apply(engine.position + 1, frame)
            journal.note(frame)
        script.unpublished.clear()
        state = engine.state
        assert journal.tracks.waiting == (await take_survey(state)).reasons.total()
        placed = [entry for entry in state.pods.values() if entry.slot >= 0]
        assert journal.tracks.running == sum(entry.pod.scheduler in state.rivals.served for entry in placed)
        for app in state.applications.values():
            assert journal.stories.of(app.serial).states[-1][1] == app.state
        if step == 40:
            engine = Engine.restore(engine.checkpoint())
            journal = Journal(engine.state)


async def test_a_survey_lets_the_fold_go_on_and_survives_what_it_does(monkeypatch):
    monkeypatch.setattr(slices, "TURN_S", 0)
    script = Script([r.node("a")], start_ms=r.START_MS).submit(
        r.pod(f"pod-{n}", 5, app=f"{n // 50}") for n in range(3000)
    )
    survey = asyncio.create_task(take_survey(script.state))
    await asyncio.sleep(0)
    assert not survey.done()
    script.delete(list(script.state.pods)).wait(60)
    await survey
    assert not (await take_survey(script.state)).crowds
