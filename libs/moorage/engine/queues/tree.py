"""The tree of queues, as configured and as placement rules have grown it."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.engine.queues.accounts import Account
from moorage.model.queue_names import RECOVERY_QUEUE, ROOT
from moorage.model.queues import ANYONE, ChildTemplate, Limit, QueueSpec, Quota
from moorage.model.resources import Resources


class Queue(Account):
    def __init__(self, path: str, parent: "Queue | None", spec: QueueSpec, number: int) -> None:
        super().__init__(path, f"queue {path}")
        self.path = path
        self.parent = parent
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.children: dict[str, Queue] = {}
        self.number = number
        """Small and unique, to index arrays by. Nothing may depend on its order."""
        self.managed = False
        self.draining = False
        self.namespace = ""
        """The namespace whose annotations set a dynamic leaf's quota."""
        self.configure(spec)

    def configure(self, spec: QueueSpec) -> None:
        self.spec = spec
        self.is_leaf = not spec.parent
        self.access = spec.access
        self.policy = spec.policy
        self.set_quota(Quota())

    def set_quota(self, override: Quota) -> None:
        """`override` comes from a namespace's annotations."""
        self.override = override
        sized = override if override.max or override.guaranteed else self.spec.quota
        self.limit = dict(sized.max)
        self.guaranteed: Resources = sized.guaranteed
        self.max_applications = override.max_applications or self.spec.quota.max_applications

    def subtree(self) -> Iterator["Queue"]:
        yield self
        for name in sorted(self.children):
            yield from self.children[name].subtree()


class QueueTree:
    def __init__(self) -> None:
        self.root = Queue(ROOT, None, QueueSpec(ROOT, parent=True), 1)
        self.by_path = {ROOT: self.root}
        self.limit_accounts: dict[str, Account] = {}
        self.highest_number = 1
        self._spare_numbers: list[int] = []

    def account(self, key: str) -> Account | None:
        return self.by_path.get(key) or self.limit_accounts.get(key)

    def configure(self, root: QueueSpec) -> None:
        """Queues that the new tree lacks drain. Applications must be given their accounts again afterwards."""
        for queue in self.by_path.values():
            queue.draining = queue.managed
        self._configure(ROOT, root)
        self.limit_accounts.clear()

    def leaf(self, path: str) -> Queue:
        """The queue at the path, made from the nearest template above it if it does not exist."""
        queue = self.by_path.get(path)
        if queue is None:
            parent = self._parent(path)
            templates = (above.spec.template for above in parent.lineage if path != RECOVERY_QUEUE)
            template = next(filter(None, templates), ChildTemplate())
            queue = self.add(path, QueueSpec(path.rpartition(".")[2], quota=template.quota, policy=template.policy))
        return queue

    def add(self, path: str, spec: QueueSpec) -> Queue:
        queue = self.by_path.get(path)
        if queue is None:
            parent = self._parent(path)
            if not self._spare_numbers:
                self.highest_number += 1
                self._spare_numbers.append(self.highest_number)
            queue = parent.children[spec.name] = self.by_path[path] = Queue(
                path, parent, spec, self._spare_numbers.pop()
            )
        queue.configure(spec)
        return queue

    def prune(self, queue: Queue) -> None:
        """Removes the queue, and then its ancestors, as far as they are empty and not in the configuration."""
        for each in queue.lineage:
            if each.parent is None or each.members or each.children or (each.managed and not each.draining):
                return
            if self.by_path.pop(each.path, None):
                del each.parent.children[each.spec.name]
                self._spare_numbers.append(each.number)

    def accounts_for(self, leaf: Queue, user: str, groups: tuple[str, ...]) -> tuple[Account, ...]:
        """Every account that an application of this user in this leaf is charged to."""
        accounts: list[Account] = list(leaf.lineage)
        group = charged_group(leaf, groups)
        for queue in leaf.lineage:
            limits = queue.spec.limits
            for_user = [limit for name in (user, ANYONE) for limit in limits if name in limit.users]
            accounts += [self._limit_account(queue, "user", user, limit) for limit in for_user[:1]]
            for_group = [limit for limit in limits if group in limit.groups]
            accounts += [self._limit_account(queue, "group", group, limit) for limit in for_group[:1]]
        return tuple(accounts)

    def _limit_account(self, queue: Queue, kind: str, name: str, limit: Limit) -> Account:
        key = limit_key(queue, kind, name)
        account = self.limit_accounts.get(key)
        if account is None:
            account = self.limit_accounts[key] = Account(key, f"{kind} {name} in queue {queue.path}")
            account.limit, account.max_applications = dict(limit.max_resources), limit.max_applications
        return account

    def _parent(self, path: str) -> Queue:
        above = path.rpartition(".")[0]
        return self.by_path.get(above) or self.add(above, QueueSpec(above.rpartition(".")[2], parent=True))

    def _configure(self, path: str, spec: QueueSpec) -> None:
        queue = self.add(path, replace(spec, children=()))
        queue.managed, queue.draining, queue.namespace = True, False, ""
        for child in spec.children:
            self._configure(f"{path}.{child.name}", child)


def limit_key(queue: Queue, kind: str, name: str) -> str:
    return f"{queue.path} {kind} {name!r}"


def charged_group(leaf: Queue, groups: tuple[str, ...]) -> str:
    for queue in leaf.lineage:
        listed = [group for limit in queue.spec.limits for group in limit.groups]
        for candidates in (groups, (ANYONE,)):
            if found := next((group for group in listed if group in candidates), ""):
                return found
    return ""
