"""Who else schedules or deschedules in the cluster, and so what Moorage leaves alone."""

from moorage.model.pods import Pod
from moorage.model.settings import Rival, Settings

TITLES = {Rival.YUNIKORN: "YuniKorn", Rival.DESCHEDULER: "another descheduler"}
IN_SHADOW = "Moorage is in shadow mode"


def rival_of(pod: Pod) -> Rival | None:
    """By the labels that the projects' charts and manifests give their pods."""
    labels = pod.labels
    if labels.get("component") == "yunikorn-scheduler":
        # A pod that waits for YuniKorn cannot be YuniKorn.
        return None if pod.finished or (pod.scheduler == Rival.YUNIKORN and not pod.node) else Rival.YUNIKORN
    in_job = pod.owner is not None and pod.owner.kind == "Job"
    named = labels.get("app.kubernetes.io/name") == "descheduler" or labels.get("app") == "descheduler"
    if named or (in_job and labels.get("job-name", "").startswith("descheduler-")):
        # Between the runs of a CronJob, its finished pods are the only sign of it.
        return Rival.DESCHEDULER if in_job or not pod.finished else None
    return None


class Rivals:
    def __init__(self) -> None:
        self.pods: dict[Rival, dict[str, Pod]] = {rival: {} for rival in Rival}
        self.stirred: dict[Rival, None] = {}
        """Those whose pods came or went in the frame being folded."""
        self.respected: tuple[Rival, ...] = ()
        """Those that Moorage stands back from."""
        self.shadow = False
        self.served = Settings().scheduler_names
        """The scheduler names whose pods are ours now."""

    def enter(self, pod: Pod) -> None:
        if rival := rival_of(pod):
            self.pods[rival][pod.uid] = pod
            self.stirred[rival] = None

    def withdraw(self, pod: Pod) -> None:
        if rival := rival_of(pod):
            self.pods[rival].pop(pod.uid, None)
            self.stirred[rival] = None

    def settle(self, settings: Settings, lately_seen: list[Rival]) -> None:
        present = (rival for rival in Rival if self.pods[rival] or rival in lately_seen)
        self.respected = tuple(rival for rival in present if rival not in settings.take_over)
        self.shadow = settings.shadow
        self.served = tuple(name for name in settings.scheduler_names if not self.why_not_served(name))

    def is_theirs(self, pod: Pod) -> bool:
        """Whether the pod is left to YuniKorn, and so is nobody's victim."""
        return pod.scheduler == Rival.YUNIKORN and Rival.YUNIKORN in self.respected

    def why_not_served(self, scheduler: str) -> str:
        """For one of the names that Moorage was given. Empty if it serves it."""
        return self.why_standing_back(Rival.YUNIKORN) if self.shadow or scheduler == Rival.YUNIKORN else ""

    @property
    def descheduling_barred(self) -> str:
        """Why no pod may be moved. Empty if they may."""
        return self.why_standing_back(Rival.DESCHEDULER)

    def why_standing_back(self, rival: Rival) -> str:
        if self.shadow:
            return IN_SHADOW
        if rival not in self.respected:
            return ""
        if pods := self.pods[rival]:
            return f"{TITLES[rival]} runs in the cluster (pod {min(str(pod.ref) for pod in pods.values())})"
        return f"{TITLES[rival]} ran in the cluster a moment ago, and may be restarting"
