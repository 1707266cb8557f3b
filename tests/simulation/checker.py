"""The invariants, stated plainly: one pod and one node at a time, with none of the engine's rules or counts."""

from collections import Counter

from moorage.model.bookkeeping import KeepRoom, Place, Purpose
from moorage.model.decisions import Bind, Evict, EvictionCause, RemovePlaceholders
from moorage.model.nodes import TaintEffect
from moorage.model.objects import Kind
from moorage.model.selectors import matches


def total(pods):
    amounts = Counter()
    for pod in pods:
        amounts.update(dict(pod.spec.requests))
    return amounts


def check_node(node, pods):
    offered = dict(node.allocatable)
    over = {name: amount for name, amount in total(pods).items() if amount > offered.get(name, 0)}
    assert not over, f"{node.name} is overcommitted: {over} by {[pod.name for pod in pods]}"


class Scene:
    """Which pod is on which node and in which queue, counting placements that are not bound yet."""

    def __init__(self, state):
        self.state = state
        self.nodes = state.objects[Kind.NODES]
        self.where = {uid: state.nodes.names[entry.slot] for uid, entry in state.pods.items() if entry.slot >= 0}
        self.leaving = {uid for uid, entry in state.pods.items() if entry.doom}
        self.kept = {claimant: state.holds.saved(hold) for claimant, hold in state.holds.by_claimant.items()}

    def placed(self):
        return [(self.state.pods[uid].pod, self.nodes[node]) for uid, node in self.where.items() if node in self.nodes]

    def apps(self, without=()):
        entries = (self.state.pods[uid] for uid in self.where if uid not in without)
        return [(entry.pod, entry.app) for entry in entries if entry.app]

    def refusal(self, pod, node, ignoring=(), pod_rules=True):
        others = [(other, at) for other, at in self.placed() if other.uid not in ignoring]
        here = [other for other, at in others if at.name == node.name]
        tolerations = pod.spec.nodes.tolerations
        hard_taints = [taint for taint in node.taints if taint.effect is not TaintEffect.PREFER_NO_SCHEDULE]
        used, offered = total([pod, *here]), dict(node.allocatable)
        verdicts = {
            "cordon": node.cordoned,
            "taint": any(not any(each.tolerates(taint) for each in tolerations) for taint in hard_taints),
            "selector": not matches(pod.spec.nodes.selector, node.labels),
            "resources": any(used[name] > offered.get(name, 0) for name, _ in pod.spec.requests),
            "ports": any(set(other.spec.host_ports) & set(pod.spec.host_ports) for other in here),
            "anti-affinity": any(
                _repels(pod, node, other, at) or _repels(other, at, pod, node) for other, at in others
            ),
            "affinity": pod_rules and not _attracted(pod, node, others),
            "spread": pod_rules and not all(self._within_skew(pod, node, each, others) for each in pod.spec.spread),
        }
        return next((rule for rule, broken in verdicts.items() if broken), None)

    def quota_refusal(self, pod, app, ignoring=()):
        apps = self.apps(ignoring)
        for queue in app.queue.lineage:
            inside = [(other, its) for other, its in apps if queue in its.queue.lineage]
            bounds = [(queue.path, queue.limit, queue.max_applications, inside)]
            for limit in queue.spec.limits:
                if app.submission.user in limit.users:
                    own = [pair for pair in inside if pair[1].submission.user == app.submission.user]
                    bounds.append((app.submission.user, dict(limit.max_resources), limit.max_applications, own))
                if app.submission.groups and app.submission.groups[0] in limit.groups:
                    own = [pair for pair in inside if pair[1].submission.groups == app.submission.groups]
                    bounds.append((limit.groups[0], dict(limit.max_resources), limit.max_applications, own))
            for name, most, most_apps, counted in bounds:
                used, running = total([pod, *(other for other, _ in counted)]), {its for _, its in counted}
                if any(used[resource] > most[resource] for resource, _ in pod.spec.requests if resource in most):
                    return f"the max of {name}"
                if most_apps and app not in running and len(running) >= most_apps:
                    return f"the applications of {name}"
        return None

    def _within_skew(self, pod, node, spread, others):
        key = spread.topology_key
        eligible = [
            each for each in self.nodes.values() if key in each.labels and matches(pod.spec.nodes.selector, each.labels)
        ]
        counts = Counter(dict.fromkeys((each.labels[key] for each in eligible), 0))
        counts.update(
            at.labels[key]
            for other, at in others
            if at in eligible and not other.terminating and matches(spread.selector, other.labels)
        )
        if not spread.hard:
            return True
        return (
            node in eligible
            and counts[node.labels[key]] + matches(spread.selector, pod.labels) - min(counts.values())
            <= spread.max_skew
        )


def _same_domain(term, one, other):
    return term.topology_key in one.labels and one.labels[term.topology_key] == other.labels.get(term.topology_key)


def _repels(pod, node, other, other_node):
    terms = pod.spec.affinity.forbidden if pod.spec.affinity else ()
    return any(matches(term.pods.labels, other.labels) and _same_domain(term, node, other_node) for term in terms)


def _attracted(pod, node, others):
    for term in pod.spec.affinity.required if pod.spec.affinity else ():
        targets = [
            at for other, at in others if matches(term.pods.labels, other.labels) and term.topology_key in at.labels
        ]
        first = not targets and matches(term.pods.labels, pod.labels) and term.topology_key in node.labels
        if not (first or any(_same_domain(term, node, at) for at in targets)):
            return False
    return True


def check_decisions(state, frame):
    """No placement breaks a hard rule or a quota as of the position it was decided at, and nothing dies in vain."""
    scene = Scene(state)
    holding = bool(state.holds.by_claimant)
    for decision in frame.decisions:
        match decision:
            case Bind() if decision.uid not in scene.where:
                _check_placement(scene, decision.uid, decision.node, holding)
            case Place():
                for uid, node in zip(decision.uids, decision.nodes, strict=True):
                    _check_placement(scene, uid, node, True)
            case RemovePlaceholders():
                scene.leaving.update(pod.uid for pod in decision.pods)
            case KeepRoom():
                holding, scene.kept[decision.claimant] = True, decision
            case Evict() if decision.cause is not EvictionCause.GANG_ROLLBACK:
                _check_eviction(scene, decision, scene.kept.get(decision.claimant))


def _check_placement(scene, uid, node, holding):
    entry = scene.state.pods[uid]
    # A member may take the place of a placeholder that is being removed: its bind waits until that is gone.
    going = {each for each in scene.leaving if entry.gang and each in entry.gang.placeholders}
    # Held room counts as pods for affinity and spread, and this check does not follow holds.
    refusal = scene.refusal(entry.pod, scene.nodes[node], going, pod_rules=not holding)
    assert refusal is None, f"{uid} on {node} breaks {refusal}"
    prepaid = entry.gang and not entry.gang.forming
    refusal = None if prepaid else scene.quota_refusal(entry.pod, entry.app, going)
    assert refusal is None, f"{uid} passes {refusal}"
    scene.where[uid] = node


def _check_eviction(scene, order, kept):
    state, victims = scene.state, {victim.pod.uid for victim in order.victims}
    before = scene.apps(scene.leaving)
    scene.leaving |= victims
    if order.cause is EvictionCause.DESCHEDULING:
        return
    asker = None
    if order.cause is EvictionCause.PREEMPTION:
        assert kept is not None and kept.purpose is Purpose.PREEMPTION, f"no room is held for {order.claimant}"
        asker = state.applications[kept.rooms[0].app_id].queue
        if entry := state.pods.get(order.claimant):
            node = scene.nodes[kept.rooms[0].nodes[0]]
            refusal = scene.refusal(entry.pod, node, scene.leaving, pod_rules=False)
            assert refusal is None, f"{order.claimant} evicts {victims} and has no place: {refusal}"
            assert scene.quota_refusal(entry.pod, entry.app, scene.leaving) is None
            if entry.belongs_to_node:
                return
    _check_guarantees(scene, before, victims, asker)


def _check_guarantees(scene, before, victims, asker):
    apps = [app for pod, app in before if pod.uid in victims]
    # A leaf that is over its own max is trimmed whatever its parent is owed.
    guarded = {queue for app in apps for queue in (app.queue.lineage if asker else [app.queue])}
    for queue in guarded - set(asker.lineage if asker else ()):
        inside = [pod for pod, app in before if queue in app.queue.lineage]
        held = Counter()
        for room in (
            room for terms in scene.kept.values() if terms.purpose is not Purpose.EARMARK for room in terms.rooms
        ):
            if (app := scene.state.applications.get(room.app_id)) and queue in app.queue.lineage:
                held.update({name: amount * len(room.nodes) for name, amount in room.spec.requests})
        had, has = total(inside), total(pod for pod in inside if pod.uid not in victims) + held
        for name, least in queue.guaranteed:
            assert not had[name] >= least > has[name], f"{queue.path} is pushed below its guarantee of {name}"


def check_settled(world):
    """Once nothing is in flight: the books equal the cluster, and whatever fits is placed, unless room is held."""
    state, scene = world.engine.state, Scene(world.engine.state)
    assert scene.where == {uid: pod.node for uid, pod in world.pods.items() if pod.node and not pod.finished}
    if state.holds.by_claimant:
        return
    for name, node in world.nodes.items():
        used, slot = total(world.pods_on(name)), state.nodes.slots[name]
        assert all(state.nodes.free[each][slot] == amount - used[each] for each, amount in node.allocatable)
    for queue in state.queues.by_path.values():
        assert +Counter(queue.used) == total(pod for pod, app in scene.apps() if queue in app.queue.lineage)
    for uid, entry in state.pods.items():
        if entry.ask and not (entry.gang and (entry.gang.forming or entry.gang.topology)) and not entry.placeholder:
            fits = any(scene.refusal(entry.pod, node) is None for node in world.nodes.values())
            assert not fits or scene.quota_refusal(entry.pod, entry.app), f"{uid} fits and still waits"
            assert uid in world.told, f"{uid} waits and was never told why"


def check_no_gang_starves(world):
    """Once nothing else runs that could finish: a PodGroup of like pods waits only if it really cannot go."""
    state, scene = world.engine.state, Scene(world.engine.state)
    for gang in state.gangs.values():
        waiting = list(gang.pods.values())
        simple = gang.group and not (gang.topology or gang.count("placed") or gang.count("Succeeded"))
        if not simple or len(waiting) < gang.group.min_member or state.holds.by_claimant.keys() - {gang.key}:
            continue
        trial = Scene(state)
        for entry in waiting[: gang.group.min_member]:
            node = next((each for each in scene.nodes.values() if trial.refusal(entry.pod, each) is None), None)
            if node is None or trial.quota_refusal(entry.pod, entry.app):
                break
            trial.where[entry.pod.uid] = node.name
        else:
            raise AssertionError(f"{gang.key} fits and still waits")
