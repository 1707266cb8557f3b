"""Folds changes to the queue configuration. An invalid one changes nothing."""

from moorage.engine.fold.admission import reconsider
from moorage.engine.fold.queueing import free_room, touch
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm
from moorage.model.decisions import RefuseConfig, SaveConfig
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, ConfigUpdate, QueueConfig


def fold_config(state: State, update: ConfigUpdate) -> None:
    if update.config is None:
        state.outbox.append(RefuseConfig(update.source, update.error))
    elif update.config != (update.saved or DEFAULT_QUEUE_CONFIG):
        state.outbox.append(SaveConfig(update.config))
    config = update.config or state.config or update.saved
    if config is not None and config != state.config:
        _apply(state, config)


def apply_policies(state: State) -> None:
    """Derives what follows from the settings, the configuration and the queues."""
    config = state.config or DEFAULT_QUEUE_CONFIG
    state.nodes.set_order(config.node_order or state.settings.node_order, config.node_weights)
    queues = state.queues.root.subtree() if config.quota_preemption else ()
    state.policed = [queue for queue in queues if queue.managed and queue.policy.quota_preemption_delay_ms]


def watch_overdrawn(state: State) -> None:
    """Starts the clock for a queue that has come to use more than its max, and stops it when that is over."""
    for queue in state.policed:
        if not any(queue.used[name] - queue.leaving[name] > limit for name, limit in queue.limit.items()):
            state.timers.cancel(Alarm.OVERDRAWN, queue.path)
        elif (Alarm.OVERDRAWN, queue.path) not in state.timers.deadlines and queue.path not in state.overdrawn:
            state.timers.set(Alarm.OVERDRAWN, queue.path, state.now_ms + queue.policy.quota_preemption_delay_ms)


def _apply(state: State, config: QueueConfig) -> None:
    tree = state.queues
    state.config = config
    for claimant in sorted(state.holds.earmarks):
        if state.holds.earmarks[claimant].terms.account:
            free_room(state, claimant)
    for app in state.applications.values():
        app.close_accounts(tree)
    tree.configure(config.root)
    for app in state.applications.values():
        app.open_accounts(tree)
    for queue in reversed(list(tree.root.subtree())):
        tree.prune(queue)
    apply_policies(state)
    for ask in list(state.agenda.asks.values()):
        touch(state, ask)
    reconsider(state)
