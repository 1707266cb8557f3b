import asyncio
import random

from moorage.bus.follower import Follower
from moorage.bus.questions import answering, ask
from moorage.bus.writers import claim
from moorage.engine.engine import Engine
from tests.support.logs import bulky, observed, running


async def test_there_is_no_answer_without_an_answerer_or_if_it_is_too_large(log):
    async def noise(question):
        return random.Random(0).randbytes(int(question))

    assert await ask(log, b"10") is None
    async with answering(await Follower.start(log, Engine), noise):
        assert await ask(log, b"10") == await noise(b"10")
        assert await ask(log, b"2000000") is None
    assert await ask(log, b"10") is None


async def test_an_answer_waits_for_the_fold_to_reach_the_end_of_the_log(log):
    follower, writer = await Follower.start(log, Engine), await claim(log, "watcher.namespaces")
    end = await writer.append(observed(0, bulky("a", 10), epoch=writer.epoch))

    async def position(_):
        return b"%d" % follower.mark.position

    async with answering(follower, position):
        asking = asyncio.create_task(ask(log, b""))
        done, _ = await asyncio.wait([asking], timeout=0.2)
        async with running(follower.run()):
            assert (done, await asking) == (set(), b"%d" % end)
