"""What holds a waiting pod apart from the nodes: its metadata, its quotas and its gang."""

from collections.abc import Iterator

from moorage.engine.entries import Entry
from moorage.engine.explaining.explanation import GangAccount, Hindrance
from moorage.engine.passes import bundles, topology
from moorage.engine.passes.gangs import parts_to_place, why_short
from moorage.engine.queues.accounts import APPLICATIONS, Account
from moorage.engine.queues.applications import Application, application_id
from moorage.engine.queues.tree import Queue
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang
from moorage.model.checkpoints import Alarm, Ending, Stage
from moorage.model.resources import PODS, Resources, format_amount


def why_left_out(state: State, entry: Entry) -> Hindrance | None:
    """For a pod that is in no ask, and so takes no turn."""
    pod, names = entry.pod, state.settings.scheduler_names
    if pod.scheduler not in names:
        message = f"it names the scheduler {pod.scheduler}"
        return Hindrance("scheduler", message, f"set schedulerName: {names[0]}, or add that --scheduler-name")
    if why := state.rivals.why_not_served(pod.scheduler):
        remedy = "end shadow mode" if state.settings.shadow else "stop YuniKorn, or give --take-over yunikorn"
        return Hindrance("scheduler", f"Moorage leaves it alone: {why}", remedy)
    if pod.gated:
        return Hindrance("gate", "it has scheduling gates", "remove its schedulingGates")
    if pod.submission.conflict_rejects and state.settings.reject_conflicts:
        return Hindrance("conflict", pod.submission.conflict, "make these labels and annotations agree")
    if entry.stage is not Stage.ASIDE:
        unknown = entry.told.message if entry.told else "its namespace or the queue configuration is not known yet"
        return Hindrance("admission", unknown) if entry.app is None else None
    if entry.app is None:
        return Hindrance("rejected", _rejection(state, entry), "name a queue that exists and admits this user")
    if entry.app.failure:
        return Hindrance("rejected", entry.app.failure)
    return Hindrance("backoff", entry.told.message if entry.told else "it backs off after a failed bind")


def quota_hindrances(app: Application, requests: Resources, subject: str = "") -> Iterator[Hindrance]:
    for account in app.accounts:
        kind = "quota" if isinstance(account, Queue) else "limit"
        if account.full_of_applications and not app.used[PODS]:
            remedy = f"raise maxapplications of {account.title} to {account.running + 1}, or let an application end"
            yield Hindrance(kind, app.why_blocked(account.key + APPLICATIONS, requests), remedy)
        if not account.room_for(requests, 1):
            yield Hindrance(kind, subject + account.shortage(requests), _enough_quota(account, requests))


def gang_hindrances(state: State, gang: Gang) -> list[Hindrance]:
    """Tries the forming gang whole. Call it inside a trial, with the gang's own room given back."""
    quorum = gang.quorum()
    if gang.ref and gang.group is None:
        return [Hindrance("gang", f"{gang.title} does not exist", "create it")]
    if quorum.unknown:
        remedy = "create them, or lower its minMember"
        return [Hindrance("gang", f"{gang.title} needs {quorum.unknown} more pods", remedy)]
    parts = parts_to_place(state, gang, quorum)
    found = list(quota_hindrances(gang.app, bundles.demand_of(parts), f"{gang.title} "))
    with state.books.trial():
        if parts and not any(
            bundles.seat_whole(state, parts, (), each) for each in topology.domains(state, gang, parts, ())
        ):
            bundles.unseat(parts)
            bundles.seat_anywhere(state, parts, None)
            short = sum(part.unseated for part in parts)
            remedy = f"make room for {short} more of its pods" if short else ""
            found.append(Hindrance("gang", f"{gang.title} does not fit whole: {why_short(state, gang, parts)}", remedy))
    return found


def gang_account(state: State, gang: Gang) -> GangAccount:
    standing = "settled" if gang.settled else gang.standing.value if gang.standing else "forming"
    minimum = None if gang.ref and gang.group is None else gang.minimums()[1]
    deadline_ms = state.timers.deadlines.get((Alarm.GANG, gang.key))
    return GangAccount(gang.title, minimum, len(gang.members), gang.count("placed"), standing, deadline_ms)


def _enough_quota(account: Account, requests: Resources) -> str:
    needed = ((name, account.used[name] + account.earmarked[name] + amount) for name, amount in requests)
    limits = (f"{name} {format_amount(name, need)}" for name, need in needed if need > account.limit.get(name, need))
    return f"raise the max of {account.title} to {', '.join(limits)}"


def _rejection(state: State, entry: Entry) -> str:
    app_id = application_id(entry.pod, bool(state.config and state.config.unique_app_ids))
    rejected = (past.application for past in reversed(state.past) if past.ending is Ending.REJECTED)
    return next((app.why for app in rejected if app.id == app_id), "its application was rejected")
