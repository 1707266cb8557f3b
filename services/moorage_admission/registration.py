"""The webhook configurations through which the API server calls this service."""

from functools import partial
from typing import Any

from moorage.intake.queues.configmaps import MERGED_MAPS
from moorage.intake.queues.keys import AdmissionSettings
from moorage.kube.client import APPLY_PATCH, KubeClient
from moorage.kube.paths import api_path
from moorage_admission.carriers import CARRIERS, PODS, Carrier
from moorage_admission.identity import cel_changes_identity, cel_claims_identity, cel_is_untrusted
from moorage_admission.options import AdmissionOptions

MUTATE_PATH = "/mutate"
IDENTITY_PATH = "/validate-identity"
CONFIG_PATH = "/validate-conf"

# Mutations run in order of name. Like YuniKorn's, ours must come after those of operators that set an app id.
MUTATIONS = "zz-moorage-mutations"
VALIDATIONS = "moorage-validations"

_GROUP = "admissionregistration.k8s.io/v1"
_KINDS = {MUTATIONS: "MutatingWebhookConfiguration", VALIDATIONS: "ValidatingWebhookConfiguration"}

Json = dict[str, Any]


async def register(
    kube: KubeClient, options: AdmissionOptions, settings: AdmissionSettings, trust_bundle: bytes | None
) -> None:
    """Applying what is already there changes nothing, so every replica does it."""

    def webhook(name: str, path: str, rules: list[Json], conditions: dict[str, str], on_failure: str) -> Json:
        service = {"namespace": options.namespace, "name": options.service_name, "port": options.service_port}
        client: Json = {"url": options.url.rstrip("/") + path} if options.url else {"service": service | {"path": path}}
        return {
            "name": f"{name}.admission.moorage.io",
            "clientConfig": client | ({"caBundle": trust_bundle} if trust_bundle else {}),
            "rules": rules,
            "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
            "failurePolicy": on_failure,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 10 if path == CONFIG_PATH else 5,
        }

    is_config = {"is-queue-config": f"object.metadata.name in {list(MERGED_MAPS)}"}
    config = webhook("queues", CONFIG_PATH, [_rule("", ["configmaps"])], is_config, "Ignore")
    config["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": options.namespace}}
    mutations, validations = [], [config]
    for carrier in CARRIERS:
        matters = {"new-or-changes-identity": f"request.operation == 'CREATE' || {cel_changes_identity(carrier)}"}
        mutations.append(webhook(carrier.name, MUTATE_PATH, _rules(carrier), matters, "Ignore"))
        if not settings.bypass_auth:
            # An update of a pod's status can change its labels and annotations too.
            rules = _rules(carrier) + ([_rule("", ["pods/status"])] if carrier is PODS else [])
            risky = {"claims-identity": cel_claims_identity(carrier), "untrusted": cel_is_untrusted(settings)}
            validations.append(webhook(f"identity.{carrier.name}", IDENTITY_PATH, rules, risky, "Fail"))

    for name, webhooks in ((VALIDATIONS, validations), (MUTATIONS, mutations)):
        body = {"apiVersion": _GROUP, "kind": _KINDS[name], "metadata": {"name": name}, "webhooks": webhooks}
        apply = partial(kube.patch, _path(name), body, APPLY_PATCH, {"fieldManager": "moorage", "force": "true"})
        response = await apply()
        if response.status == 409:  # Another replica created it in the same instant.
            response = await apply()
        response.check()


async def unregister(kube: KubeClient) -> None:
    for name in _KINDS:
        if (response := await kube.delete(_path(name))).status != 404:
            response.check()


def _path(name: str) -> str:
    return api_path(f"/apis/{_GROUP}", _KINDS[name].lower() + "s", name=name)


def _rules(carrier: Carrier) -> list[Json]:
    return [_rule(group, list(resources)) for group, resources in carrier.resources.items()]


def _rule(group: str, resources: list[str]) -> Json:
    return {
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "resources": resources,
        "operations": ["CREATE", "UPDATE"],
        "scope": "Namespaced",
    }
