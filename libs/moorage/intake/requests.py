"""The effective request of a pod."""

from collections.abc import Iterable, Mapping

from msgspec import field

from moorage.intake.quantities import ResourceList, all_thousandths, in_units
from moorage.intake.wire import Int32, Wire
from moorage.model.resources import CPU, MAX_AMOUNT, MEMORY, PODS, Resources

_Amounts = dict[str, int]


class Requirements(Wire):
    requests: ResourceList = {}
    limits: ResourceList = {}


class Port(Wire):
    container_port: Int32 = 0
    host_port: Int32 = 0
    protocol: str = ""
    host_ip: str = field(name="hostIP", default="")


class Container(Wire):
    name: str = ""
    resources: Requirements = field(default_factory=Requirements)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class _Stop(Wire):
    reason: str = ""
    exit_code: Int32 = 0


class _ContainerState(Wire):
    waiting: _Stop | None = None
    terminated: _Stop | None = None


class ContainerStatus(Wire):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: ResourceList = {}
    restart_count: Int32 = 0
    state: _ContainerState | None = None


class Sized(Wire):
    """The fields of a pod's spec that decide its size."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements | None = None
    overhead: ResourceList = {}


def effective_requests(spec: Sized, statuses: Iterable[ContainerStatus] = (), infeasible: bool = False) -> Resources:
    """`statuses` and `infeasible` describe a resize in place."""
    total = container_total(spec, {status.name: status for status in statuses}, infeasible)
    if spec.resources is not None:
        for name, milli in all_thousandths(spec.resources.requests, "resources", "requests").items():
            if is_pod_level(name):
                total[name] = milli
    _add(total, all_thousandths(spec.overhead, "overhead"))
    return as_requests(total)


def as_requests(thousandths: _Amounts) -> Resources:
    amounts = {name: in_units(name, milli, MAX_AMOUNT + 1) for name, milli in thousandths.items() if milli}
    amounts[PODS] = 1
    return tuple(sorted(amounts.items()))


def is_pod_level(name: str) -> bool:
    """Whether a pod may ask for the resource as a whole."""
    return name in (CPU, MEMORY) or name.startswith("hugepages-")


def container_total(spec: Sized, statuses: Mapping[str, ContainerStatus], infeasible: bool) -> _Amounts:
    """In thousandths: the steady state or the peak during initialisation, whichever is larger."""
    running: _Amounts = {}
    peak: _Amounts = {}
    for index, container in enumerate(spec.init_containers):
        asked = all_thousandths(container.resources.requests, "initContainers", index, "resources", "requests")
        if container.is_sidecar:
            _add(running, _resized(asked, statuses.get(container.name), infeasible))
        else:
            # What only the sidecars ask for is in the steady state anyway.
            _raise(peak, {name: milli + running.get(name, 0) for name, milli in asked.items()})
    for index, container in enumerate(spec.containers):
        asked = all_thousandths(container.resources.requests, "containers", index, "resources", "requests")
        _add(running, _resized(asked, statuses.get(container.name), infeasible))
    _raise(running, peak)
    return running


def _resized(asked: _Amounts, status: ContainerStatus | None, infeasible: bool) -> _Amounts:
    if status is None or status.resources is None:
        return asked
    held = {} if infeasible else asked
    for quantities in (status.resources.requests, status.allocated_resources):
        # The API server does not check these for sign, and a negative one could never be the maximum.
        _raise(held, all_thousandths({name: q for name, q in quantities.items() if not str(q).startswith("-")}))
    return held


def _add(total: _Amounts, more: _Amounts) -> None:
    for name, milli in more.items():
        total[name] = total.get(name, 0) + milli


def _raise(total: _Amounts, floor: _Amounts) -> None:
    for name, milli in floor.items():
        total[name] = max(total.get(name, 0), milli)
