"""An application: pods that share a queue, a user and a place in the order."""

from collections import defaultdict

from moorage.engine.queues.accounts import APPLICATIONS, Account, Amounts, add
from moorage.engine.queues.placement import groups_of
from moorage.engine.queues.tree import Queue, QueueTree
from moorage.model.app_ids import generated_app_id, resolved_app_id
from moorage.model.checkpoints import SavedApplication
from moorage.model.pods import Pod, Submission
from moorage.model.resources import PODS, Resources


def application_id(pod: Pod, unique: bool) -> str:
    return resolved_app_id(pod.submission.app_id or generated_app_id(pod.namespace, unique), pod.uid)


class Application:
    def __init__(self, saved: SavedApplication, queue: Queue) -> None:
        self.id = saved.id
        self.serial = saved.serial
        self.queue = queue
        self.submission: Submission = saved.submission
        self.why = saved.why
        """How the queue was chosen."""
        self.originator = saved.originator
        self.submitted_ms = saved.submitted_ms
        self.started_ms = saved.started_ms
        self.idle_since_ms = saved.idle_since_ms
        self.failure = saved.failure
        self.pods: dict[str, None] = {}
        """The UIDs of its unfinished pods."""
        self.used: Amounts = defaultdict(int)
        self.leaving: Amounts = defaultdict(int)
        self.flagged: Amounts = defaultdict(int)
        self.accounts: tuple[Account, ...] = ()
        self._usages = [self.used]

    @property
    def state(self) -> str:
        """As YuniKorn names it."""
        if self.failure:
            return "Failing"
        if not self.pods:
            return "Completing"
        return "Running" if self.started_ms else "Accepted"

    def saved(self) -> SavedApplication:
        times = (self.submitted_ms, self.started_ms, self.idle_since_ms)
        return SavedApplication(
            self.id, self.serial, self.queue.path, self.submission, self.why, self.originator, *times, self.failure
        )

    def open_accounts(self, tree: QueueTree) -> None:
        self.accounts = tree.accounts_for(self.queue, self.submission.user, groups_of(self.submission))
        self._usages = [self.used, *(account.used for account in self.accounts)]
        self._carry(1)

    def close_accounts(self, tree: QueueTree) -> None:
        self._carry(-1)
        for account in self.accounts:
            if not account.members:
                tree.limit_accounts.pop(account.key, None)

    def bill(self, requests: Resources, count: int) -> None:
        usages, before = self._usages, self.used[PODS]
        for name, amount in requests:
            amount *= count
            for used in usages:
                used[name] += amount
        if not (before and before + count):
            for account in self.accounts:
                account.running += (before + count > 0) - (before > 0)

    def count_leaving(self, requests: Resources, count: int) -> None:
        for amounts in (self.leaving, *(account.leaving for account in self.accounts)):
            add(amounts, requests, count)

    def count_flagged(self, requests: Resources, count: int) -> None:
        for amounts in (self.flagged, *(account.flagged for account in self.accounts)):
            add(amounts, requests, count)

    def room_for(self, requests: Resources, wanted: int) -> tuple[int, str]:
        """How many of the wanted pods its quotas admit, and what blocks the rest."""
        blocker = ""
        for account in self.accounts:
            if account.max_applications and account.full_of_applications and not self.used[PODS]:
                return 0, account.key + APPLICATIONS
            if account.limit and (room := account.room_for(requests, wanted)) < wanted:
                wanted, blocker = room, account.key
        return wanted, blocker

    def room_to_flag(self, requests: Resources, wanted: int) -> tuple[int, str]:
        """As `room_for`, once the pods that autoscalers were asked to provide for have their share."""
        blocker = ""
        for account in self.accounts:
            if account.limit and (room := account.room_for(requests, wanted, account.flagged)) < wanted:
                wanted, blocker = room, account.key
        return wanted, blocker

    def why_blocked(self, blocker: str, requests: Resources) -> str:
        account = next(each for each in self.accounts if blocker in (each.key, each.key + APPLICATIONS))
        if blocker == account.key:
            return account.shortage(requests)
        return f"{account.title} runs {account.running} applications, and its limit is {account.max_applications}"

    def _carry(self, sign: int) -> None:
        for account in self.accounts:
            account.members += sign
            account.running += sign * (self.used[PODS] > 0)
            for ours, theirs in (
                (self.used, account.used),
                (self.leaving, account.leaving),
                (self.flagged, account.flagged),
            ):
                add(theirs, tuple(ours.items()), sign)
