import shutil

import pytest

from moorage.bus.errors import LogBroken, LogLost
from moorage.bus.reader import Reader
from moorage.bus.writers import claim
from tests.support.logs import bulky, observed, read


async def append(log, *counters):
    writer = await claim(log, "watcher.namespaces")
    for counter in counters:
        await writer.append(observed(counter))


async def test_a_backlog_larger_than_the_flow_control_window_is_read_whole(log):
    writer = await claim(log, "watcher.namespaces")
    item = bulky("a", 200_000)
    for counter in range(150):
        await writer.append(observed(counter, item))
    async with Reader(log) as reader:
        assert [frame.counter for _, frame in await read(reader, 150)] == list(range(150))
        assert reader.lag == 0


async def test_frames_lost_on_the_way_are_fetched_again(log, far_log, proxy):
    async with Reader(far_log) as reader:
        await append(log, 0)
        entries = await read(reader, 1)
        proxy.cut()
        await append(log, 1, 2)
        proxy.heal()
        await append(log, 3)
        entries += await read(reader, 3)
    assert entries == [(counter + 1, observed(counter)) for counter in range(4)]


async def test_reading_and_writing_go_on_after_a_restart_of_nats(log, nats):
    writer = await claim(log, "watcher.namespaces")
    async with Reader(log) as reader:
        await writer.append(observed(0))
        await read(reader, 1)
        nats.restart()
        await writer.append(observed(1))
        assert await read(reader, 1) == [(2, observed(1))]


@pytest.mark.parametrize("regrown", [False, True])
async def test_a_rewound_log_is_noticed(log, nats, tmp_path, regrown):
    await append(log, 0)
    nats.stop()
    shutil.copytree(nats.store, tmp_path / "backup")
    nats.start()
    await append(log, 1, 2)
    async with Reader(log) as reader:
        await read(reader, 3)
    nats.kill()
    shutil.rmtree(nats.store)
    shutil.copytree(tmp_path / "backup", nats.store)
    nats.start()
    if regrown:
        await append(log, 1, 2, 3)
    async with Reader(log, reader.mark) as resumed:
        with pytest.raises(LogBroken):
            await read(resumed, 1)


async def test_a_reader_overtaken_by_trimming_starts_over_without_blaming_the_log(log):
    await append(log, 0, 1, 2)
    await log.bus.js.purge_stream(log.names.frame_stream, seq=3)
    async with Reader(log) as reader:
        with pytest.raises(LogLost, match="trimmed") as caught:
            await read(reader, 1)
    assert not isinstance(caught.value, LogBroken)
