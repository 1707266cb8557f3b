from moorage.model.cluster import DisruptionBudget, Namespace
from moorage.model.objects import Kind
from moorage.model.selectors import selector_of
from moorage.model.settings import Settings
from moorage.offline.log import VirtualLog
from moorage.offline.scenario import Scenario
from tests.support import records as r


def test_the_roster_follows_budgets_without_being_built_again():
    pods = [r.pod(name, 1, node="n", labels={"app": name}) for name in "ab"]
    objects = {Kind.NODES: [r.node("n")], Kind.NAMESPACES: [Namespace("default")], Kind.PODS: pods}
    log = VirtualLog(Scenario(r.START_MS, Settings(), objects))
    state, roster = log.engine.state, log.engine.state.current_roster()

    def guards():
        log.report()
        assert state.current_roster() is roster
        keys = {number: key for key, number in state.budgets.numbers.items()}
        rows = zip(roster.entries, roster.column("budget"), strict=True)
        return {entry.pod.name: keys[number] for entry, number in rows if number}

    def put(name, app):
        log.put(Kind.DISRUPTION_BUDGETS, DisruptionBudget("default", name, selector_of({"app": app}), 0))

    put("first", "a")
    put("second", "b")
    assert guards() == {"a": "default/first", "b": "default/second"}
    log.remove(Kind.DISRUPTION_BUDGETS, "default/first")
    assert guards() == {"b": "default/second"}
    put("third", "b")
    put("second", "a")
    assert guards() == {"a": "default/second", "b": "default/third"}
