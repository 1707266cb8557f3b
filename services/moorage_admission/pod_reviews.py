"""The review of pods and of the workloads that make them."""

from moorage.intake.pods import ALLOW_PREEMPTION
from moorage.intake.queues.patterns import Patterns
from moorage.intake.submission import APP_ID, LEGACY_APP_ID, LEGACY_QUEUE, QUEUE, USER_INFO, submission_of
from moorage.model.app_ids import generated_app_id
from moorage.model.pods import Submission
from moorage_admission.carriers import CARRIER_OF, PODS, Carrier, Manifest, additions, decode_manifest
from moorage_admission.identity import Claim, identity_denial, user_info_of
from moorage_admission.options import AdmissionOptions
from moorage_admission.reviews import ALLOWED, Patch, Request, Verdict
from moorage_admission.view import ClusterView

_LEGACY_LABELS = {APP_ID: LEGACY_APP_ID, QUEUE: LEGACY_QUEUE}
_PROCESS_NAMESPACE = "yunikorn.apache.org/namespace.enableYuniKorn"
_LABEL_NAMESPACE = "yunikorn.apache.org/namespace.generateAppId"
_OVERRIDES = {"true": True, "1": True, "t": True, "false": False, "0": False, "f": False}
# A scheduler cannot start the pods that it consists of.
_OWN_LABELS = {
    ("app.kubernetes.io/name", "moorage"),
    ("app.kubernetes.io/part-of", "moorage"),
    ("app", "moorage"),
    ("app", "yunikorn"),
}


class PodReviews:
    def __init__(self, view: ClusterView, options: AdmissionOptions) -> None:
        self._view = view
        self._options = options

    async def check_identity(self, request: Request) -> Verdict:
        before = Claim.of(decode_manifest(request.old_object)) if request.operation == "UPDATE" else None
        return Verdict(self._identity_denial(request, Claim.of(decode_manifest(request.object)), before))

    async def mutate(self, request: Request) -> Verdict:
        carrier, manifest = CARRIER_OF[request.resource.resource], decode_manifest(request.object)
        if request.operation == "UPDATE":
            return self._review_update(request, carrier, manifest)
        if denial := self._identity_denial(request, Claim.of(manifest), None):
            return Verdict(denial)

        pod, options = manifest.pod, self._options
        processed, labelled = await self._scope_of(request.namespace)
        processed = processed and _OWN_LABELS.isdisjoint(pod.metadata.labels.items())
        is_served = pod.spec.scheduler_name in options.served_schedulers
        if not processed and not is_served:
            return ALLOWED
        submission = submission_of(pod.metadata.labels, pod.metadata.annotations)
        warnings = (submission.conflict,) if submission.conflict else ()
        if submission.conflict and submission.conflict_rejects and options.reject_conflicts:
            if carrier is PODS:
                return Verdict(submission.conflict)
            warnings = (f"its pods will be denied: {submission.conflict}",)
        if not processed:
            return Verdict(warnings=warnings)

        annotations = {USER_INFO: user_info_of(request.user_info)} if self._needs_identity(request, manifest) else {}
        patch: Patch = []
        if carrier is PODS and not is_served:
            patch.append({"op": "add", "path": "/spec/schedulerName", "value": options.assigned_scheduler})
        if carrier is PODS and labelled:
            labels = self._labels_for(pod, submission, request.namespace)
            patch += additions(PODS, "labels", pod.metadata.labels, labels)
            annotations |= self._preemption_annotation(pod)
        return Verdict("", patch + additions(carrier, "annotations", pod.metadata.annotations, annotations), warnings)

    def _identity_denial(self, request: Request, claim: Claim, before: Claim | None) -> str:
        carrier = CARRIER_OF[request.resource.resource]
        return identity_denial(claim, before, carrier, request.user_info, self._view.settings)

    def _review_update(self, request: Request, carrier: Carrier, manifest: Manifest) -> Verdict:
        claim, before = Claim.of(manifest), Claim.of(decode_manifest(request.old_object))
        patch: Patch = []
        # `kubectl replace` sends the user's own manifest, which never had what was added to the template.
        if carrier is not PODS and before.user_info and not claim.user_info and not self._view.settings.bypass_auth:
            claim = claim._replace(user_info=before.user_info)
            patch = additions(carrier, "annotations", manifest.pod.metadata.annotations, {USER_INFO: claim.user_info})
        return Verdict(self._identity_denial(request, claim, before), patch)

    async def _scope_of(self, namespace: str) -> tuple[bool, bool]:
        """Whether its pods go to Moorage, and whether they are labelled."""
        annotations, settings = await self._view.namespace_annotations(namespace), self._view.settings

        def decide(annotation: str, included: Patterns, excluded: Patterns, eligible: bool = True) -> bool:
            by_filters = eligible and (not included or namespace in included) and namespace not in excluded
            return _OVERRIDES.get(annotations.get(annotation, "").lower(), by_filters)

        # NATS usually lives in Moorage's namespace, under labels of its own.
        is_foreign = namespace != self._options.namespace
        return (
            decide(_PROCESS_NAMESPACE, settings.process_namespaces, settings.bypass_namespaces, is_foreign),
            decide(_LABEL_NAMESPACE, settings.label_namespaces, settings.no_label_namespaces),
        )

    def _needs_identity(self, request: Request, manifest: Manifest) -> bool:
        if self._view.settings.bypass_auth or Claim.of(manifest).user_info:
            return False
        # A Deployment knows its ReplicaSets by their template, and would make new ones for ever if that were changed.
        return request.resource.resource != "replicasets" or not (
            request.user_info.username in self._view.settings.system_users
            or any(owner.controller for owner in manifest.metadata.owner_references)
        )

    def _labels_for(self, pod: Manifest, submission: Submission, namespace: str) -> dict[str, str]:
        present, labels = pod.metadata.labels, {}
        if not submission.app_id:
            labels[APP_ID] = generated_app_id(namespace, self._view.settings.unique_app_ids)
        for label, legacy in _LEGACY_LABELS.items():
            if (value := labels.get(label) or present.get(label)) and not present.get(legacy):
                labels[legacy] = value
        return labels

    def _preemption_annotation(self, pod: Manifest) -> dict[str, str]:
        if pod.metadata.annotations.get(ALLOW_PREEMPTION) in ("true", "false"):
            return {}
        name = pod.spec.priority_class_name
        of_class = self._view.priority_class_annotations(name) if name else {}
        if of_class is None:  # The scheduler reads the class itself, and will have seen it by the time it matters.
            return {}
        return {ALLOW_PREEMPTION: "false" if of_class.get(ALLOW_PREEMPTION) == "false" else "true"}
