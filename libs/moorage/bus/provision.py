"""Creates what a log needs in NATS. Only scheduler-cores do, so no other service needs the permission."""

import structlog
from nats.js.api import ConsumerConfig, DeliverPolicy, DiscardPolicy, StreamConfig
from nats.js.errors import APIError, NotFoundError

from moorage.bus.connection import Bus
from moorage.bus.errors import LogLost
from moorage.bus.lanes import ACK_WAIT_S, lane_info
from moorage.bus.leases import LEASE_S
from moorage.bus.log import Log, look_for_log, stream_info
from moorage.bus.names import CORE, Lane, Names
from moorage.bus.options import MIB, LogLimits
from moorage.errors import MoorageError
from moorage.runtime.clock import now_ms

NAME_IN_USE = 10058
HOPELESS = {
    10047: "lower --log-size, or give JetStream more storage",
    10074: "lower --log-replicas, or run a JetStream cluster",
}

logger = structlog.get_logger()


async def create_log(bus: Bus, limits: LogLimits) -> Log:
    """Returns the present generation, starting one if there is none."""
    names = Names(bus.options.log_name)
    for config in _side_streams(names, limits):
        await _apply(bus, config)
    while (log := await look_for_log(bus)) is None:
        await _add(bus, _frame_stream(names, str(now_ms()), limits))
    await _apply(bus, _frame_stream(names, log.generation, limits))
    for lane in Lane:
        if await lane_info(log, lane) is None:
            await _add_lane(log, lane)
    return log


async def mend(log: Log, limits: LogLimits) -> None:
    """Brings back whatever has gone missing around the frames, and notices lanes that are ahead of them."""
    for config in _side_streams(log.names, limits):
        if await stream_info(log.bus, str(config.name)) is None:
            await _add(log.bus, config)
    for lane in Lane:
        if info := await lane_info(log, lane):
            await log.require(info.delivered.stream_seq if info.delivered else 0)
        else:
            await _add_lane(log, lane)


async def discard_log(log: Log) -> None:
    async def delete() -> None:
        try:
            await log.state()
            await log.bus.js.delete_stream(log.names.frame_stream)
        except (LogLost, NotFoundError):
            logger.debug("another core has discarded the log")

    await log.bus.insist("discard the log", delete)


def _frame_stream(names: Names, generation: str, limits: LogLimits) -> StreamConfig:
    return StreamConfig(
        name=names.frame_stream,
        subjects=[names.frames(generation, ">")],
        max_bytes=limits.frame_bytes,
        discard=DiscardPolicy.NEW,  # A full log must refuse a frame, never drop one.
        duplicate_window=30,
        num_replicas=limits.replicas,
        deny_delete=True,
    )


def _side_streams(names: Names, limits: LogLimits) -> list[StreamConfig]:
    checkpoints = StreamConfig(
        name=names.checkpoint_stream,
        subjects=[names.checkpoints("*", "*")],
        max_bytes=limits.checkpoint_bytes,
        num_replicas=limits.replicas,
    )
    # A key-value bucket is a stream of this form. Stating it here lets its replicas be changed like the others'.
    leases = StreamConfig(
        name=f"KV_{names.lease_bucket}",
        subjects=[f"$KV.{names.lease_bucket}.>"],
        max_bytes=MIB,
        max_msgs_per_subject=1,
        max_age=LEASE_S,
        duplicate_window=LEASE_S,
        discard=DiscardPolicy.NEW,
        allow_rollup_hdrs=True,
        deny_delete=True,
        num_replicas=limits.replicas,
    )
    return [checkpoints, leases]


async def _apply(bus: Bus, wanted: StreamConfig) -> None:
    info = await stream_info(bus, str(wanted.name))
    if info is None:
        await _add(bus, wanted)
    elif (info.config.max_bytes, info.config.num_replicas) != (wanted.max_bytes, wanted.num_replicas):
        logger.info("changing a stream", stream=wanted.name, max_bytes=wanted.max_bytes, replicas=wanted.num_replicas)
        await _add(bus, wanted, update=True)


async def _add(bus: Bus, config: StreamConfig, update: bool = False) -> None:
    async def request() -> None:
        try:
            await (bus.js.update_stream(config) if update else bus.js.add_stream(config))
        except APIError as error:
            if advice := HOPELESS.get(error.err_code or 0):
                raise MoorageError(f"NATS refuses the stream {config.name}: {error.description}; {advice}") from None
            if error.err_code != NAME_IN_USE:
                raise

    await bus.insist(f"create the stream {config.name}", request)


async def _add_lane(log: Log, lane: Lane) -> None:
    config = ConsumerConfig(
        name=lane,
        durable_name=lane,
        filter_subject=log.subject(CORE),
        # A lane that was lost must not carry old decisions out again. The core repeats those that are still due.
        deliver_policy=DeliverPolicy.NEW,
        ack_wait=ACK_WAIT_S[lane],
        max_ack_pending=4096,
    )

    async def request() -> None:
        await log.state()
        await log.bus.js.add_consumer(log.names.frame_stream, config)

    await log.bus.insist(f"create the lane {lane}", request)
