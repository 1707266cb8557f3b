"""Reads a recording once, and plays its demand out as often as asked."""

from collections.abc import Sequence

from moorage.errors import MoorageError
from moorage.offline.scenario import Scenario
from moorage.offline.simulation import Simulation
from moorage.offline.what_if.demand import DemandReader
from moorage.offline.what_if.figures import Comparison, compare
from moorage.offline.what_if.meter import Meter
from moorage.recording.format import Recording
from moorage.recording.replay import Listener, engine_at

RECORDED = "recorded"
UNCHANGED = "unchanged"


class Study:
    def __init__(self, recording: Recording, listeners: Sequence[Listener] = ()) -> None:
        engine, demand, meter = engine_at(recording.parts), DemandReader(), Meter()
        self._listeners = listeners
        self._end_ms = 0
        for position, frame in recording.frames():
            if not self._end_ms:
                demand.begin(engine.state, frame.time_ms)
                meter.begin(engine.state, frame.time_ms)
            self._end_ms = max(self._end_ms, frame.time_ms, 1)
            engine.apply(position, frame)
            for listener in (demand.listen, meter.listen, *listeners):
                listener(engine, frame)
        if demand.scenario is None:
            raise MoorageError(f"{recording.name}: the recording ends before it has listed the cluster")
        self.scenario = demand.scenario
        self._meters = {RECORDED: meter}

    def run(self, name: str, scenario: Scenario) -> None:
        """It goes on past the recording's end, until every pod that can be placed has been."""
        meter = self._meters[name] = Meter()
        Simulation(scenario, [meter.listen, *self._listeners]).run(deschedule_until_ms=self._end_ms)

    def comparison(self) -> Comparison:
        return compare(self._meters, self.scenario.start_ms, self._end_ms)
