"""Folds one frame: first what it says, then all that follows from that."""

from operator import attrgetter

from moorage.engine.descheduling import following
from moorage.engine.fold import gang_life
from moorage.engine.fold.admission import admit_arrivals, reconsider
from moorage.engine.fold.binding import check_preparation, fold_bind_result, fold_prepare_result
from moorage.engine.fold.configuration import apply_policies, fold_config, watch_overdrawn
from moorage.engine.fold.decisions import fold_decided
from moorage.engine.fold.evictions import fold_evict_result
from moorage.engine.fold.objects import put_object, remove_object
from moorage.engine.fold.placeholders import fold_placeholder_result
from moorage.engine.fold.pods import put_pods, readmit_all, remove_pod
from moorage.engine.fold.standing_back import follow_rivals, keep_silent, review_rivals
from moorage.engine.fold.waking import wake
from moorage.engine.state import State, Stirs
from moorage.model.frames import Decided, Frame, Led, Listing, Observed, Proposed, Reported
from moorage.model.objects import Kind
from moorage.model.pods import Pod
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, ConfigUpdate
from moorage.model.results import Action

SPARE_SHAPES = 1000
"""Shapes that nothing uses are swept away once there are this many more than two for each pod."""


def fold(state: State, position: int, frame: Frame) -> None:
    state.position, state.now_ms = position, frame.time_ms
    match frame:
        case Observed():
            _fold_observed(state, frame)
        case Decided() if frame.epoch == state.epoch:
            fold_decided(state, frame)
        case Reported():
            _fold_reported(state, frame)
        case Proposed():
            following.fold_proposed(state, frame)
        case Led() if frame.epoch > state.epoch:
            _fold_led(state, frame)
    _follow_up(state)


def _fold_observed(state: State, frame: Observed) -> None:
    kind, fence = frame.kind, state.fences[frame.kind]
    if not fence.admit(frame):
        return
    known_serial = state.last_serial
    if kind is Kind.PODS:
        put_pods(state, [item for item in frame.objects if isinstance(item, Pod)])
    else:
        for item in frame.objects:
            put_object(state, kind, item)
    gone = frame.gone
    if frame.listing & Listing.END and (mentioned := fence.end_relist()) is not None:
        known = state.pods if kind is Kind.PODS else state.objects[kind]
        gone = gone + sorted(key for key in known if key not in mentioned)
        if kind is Kind.CONFIG and not mentioned:
            fold_config(state, ConfigUpdate(DEFAULT_QUEUE_CONFIG))
        reconsider(state)
    for key in gone:
        if kind is Kind.PODS:
            remove_pod(state, key)
        else:
            remove_object(state, kind, key)
    following.observe(state, frame, gone, known_serial)


def _fold_reported(state: State, frame: Reported) -> None:
    for result in frame.results:
        if result.action is Action.BIND:
            fold_bind_result(state, result, frame.delivery)
        elif result.action is Action.PREPARE:
            fold_prepare_result(state, result)
        elif result.action is Action.EVICT:
            fold_evict_result(state, result)
            following.fold_refusal(state, result)
        else:
            fold_placeholder_result(state, result)


def _fold_led(state: State, frame: Led) -> None:
    before, state.settings, state.epoch = state.settings, frame.settings, frame.epoch
    apply_policies(state)
    review_rivals(state)
    if before.reject_conflicts != frame.settings.reject_conflicts:
        readmit_all(state)
    reconsider(state)


def _follow_up(state: State) -> None:
    stirs = state.stirs
    if state.rivals.stirred:
        follow_rivals(state)
    for entry in state.preparing.concerned_by(stirs.topics) if stirs.topics else ():
        check_preparation(state, entry)
    while stirs.arrivals or stirs.gangs:
        admit_arrivals(state)
        gangs, stirs.gangs = stirs.gangs, {}
        for gang in sorted(gangs, key=attrgetter("id")):
            if state.gangs.get(gang.key) is gang:
                gang_life.follow_up(state, gang)
    if stirs.slots or stirs.accounts or stirs.topics or stirs.namespaces or stirs.kins:
        state.helped_at = state.position
    state.agenda.tidy()
    wake(state)
    state.agenda.tidy()
    watch_overdrawn(state)
    _collect_garbage(state)
    if state.settings.shadow:
        keep_silent(state)
    state.stirs = Stirs()


def _collect_garbage(state: State) -> None:
    for slot in state.stirs.slots:
        empty = not (state.nodes.present[slot] or state.residents[slot])
        if empty and all(end.node != state.nodes.names[slot] for end in state.loose_ends.values()):
            state.nodes.recycle(slot)
    shapes = state.books.shapes
    if len(shapes) > 2 * len(state.pods) + SPARE_SHAPES:
        live = {entry.shape for entry in state.pods.values()}
        live.update(seats.shape for hold in state.holds.by_claimant.values() for seats in hold.seats)
        live.update(shape for gang in state.gangs.values() for shape in gang.shapes)
        state.rules.forget()
        state.books.census.drop_index()
        shapes.keep_only(live)
