import asyncio

from moorage.bus.errors import Deposed
from moorage.bus.leases import hold_leases
from tests.support.logs import running
from tests.support.waiting import eventually_async


class Replica:
    def __init__(self, log, names=("leader",)):
        self.working = set()
        self.starts = 0
        self._log = log
        self._names = names

    def running(self):
        return running(hold_leases(self._log, "test", self._names, self.work))

    async def work(self, name):
        self.starts += 1
        self.working.add(name)
        try:
            await self.finish()
        finally:
            self.working.remove(name)

    async def finish(self):
        await asyncio.Future()


async def test_a_replica_that_stops_frees_its_lease_at_once(log):
    leader = Replica(log)
    async with leader.running():
        await eventually_async(lambda: leader.working)
    bucket = await log.bus.js.key_value(log.names.lease_bucket)
    assert not (await bucket.get("test.leader")).value


async def test_a_standby_takes_over_from_a_cut_off_leader_which_then_stops(log, far_log, proxy):
    leader, standby = Replica(far_log), Replica(log)
    async with leader.running():
        await eventually_async(lambda: leader.working)
        async with standby.running():
            proxy.cut()
            await eventually_async(lambda: standby.working)
            proxy.heal()
            await eventually_async(lambda: not leader.working)


async def test_a_lone_holder_works_on_when_its_lease_has_expired(log, far_log, proxy):
    async def keys():
        return (await log.bus.js.stream_info(f"KV_{log.names.lease_bucket}")).state.messages

    async def expired():
        return not await keys()

    holder = Replica(far_log)
    async with holder.running():
        await eventually_async(lambda: holder.working)
        proxy.cut()
        await eventually_async(expired)
        proxy.heal()
        await eventually_async(keys)
        assert (holder.working, holder.starts) == ({"leader"}, 1)


async def test_names_are_shared_out_as_replicas_and_names_come_and_go(log):
    names = list("abcd")
    one, other = Replica(log, names), Replica(log, names)
    async with one.running():
        await eventually_async(lambda: one.working == set("abcd"))
        async with other.running():
            await eventually_async(lambda: len(one.working) == 2 and other.working == set(names) - one.working)
        await eventually_async(lambda: one.working == set("abcd"))
        names[:] = "ae"
        await eventually_async(lambda: one.working == set("ae"))


async def test_work_starts_again_after_being_fenced_out(log):
    class Fenced(Replica):
        async def finish(self):
            async with asyncio.TaskGroup():
                if self.starts == 1:
                    raise Deposed("by a writer that had lost its lease")
            await super().finish()

    replica = Fenced(log)
    async with replica.running():
        await eventually_async(lambda: replica.starts == 2 and replica.working)


async def test_a_replica_that_cannot_work_leaves_everything_to_the_others(log):
    class Unable(Replica):
        async def finish(self):
            pass

    unable, able = Unable(log, "abcd"), Replica(log, "abcd")
    async with unable.running():
        await eventually_async(lambda: unable.starts)
        async with able.running():
            await eventually_async(lambda: able.working == set("abcd"))
