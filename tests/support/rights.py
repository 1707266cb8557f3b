"""The rights that the watcher and the binder need, and no more. Their tests run with these."""

from moorage.intake.kinds import APIS
from moorage.intake.queues.configmaps import CONFIG_MAP_NAMES, SAVED_MAP
from tests.support import manifests as m
from tests.support.admission import grant, rule
from tests.support.waiting import eventually

WATCH = ["list", "watch"]
GROUP_APIS = ("scheduling.x-k8s.io", "scheduling.volcano.sh")

CLUSTER_WIDE = {
    "watcher": [rule(api.api_version.rpartition("/")[0], [api.path.split("/")[-1]], WATCH) for api in APIS.values()],
    "binder": [
        rule("", ["pods"], ["get", "create", "delete"]),
        rule("", ["pods/binding", "pods/eviction"], ["create"]),
        rule("", ["pods/status"], ["patch"]),
        rule("", ["pods/finalizers"], ["update"]),
        rule("", ["persistentvolumes", "persistentvolumeclaims"], ["get", "patch"]),
        rule("events.k8s.io", ["events"], ["get", "create", "patch"]),
        rule("resource.k8s.io", ["resourceclaims", "resourceclaims/status"], ["get", "patch"]),
        rule("resource.k8s.io", ["deviceclasses"], ["get"]),
        *(rule(group, ["podgroups", "podgroups/status"], ["get", "patch"]) for group in GROUP_APIS),
    ],
}
IN_NAMESPACE = {
    "watcher": [rule("", ["configmaps"], WATCH, CONFIG_MAP_NAMES)],
    "binder": [rule("", ["configmaps"], ["update"], [SAVED_MAP]), rule("", ["configmaps"], ["create"])],
}


def grant_rights(api, service):
    """To a user named after the service."""
    api.apply(m.namespace("moorage"))
    user = {"kind": "User", "name": service}
    grant(api, service, user, CLUSTER_WIDE[service])
    grant(api, service, user, IN_NAMESPACE[service], "moorage")
    for rules in (CLUSTER_WIDE[service], IN_NAMESPACE[service]):
        eventually(lambda rules=rules: may(api, service, rules[0]))


def may(api, user, rule):
    action = {
        "namespace": "moorage",
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "verb": rule["verbs"][0],
        "name": next(iter(rule["resourceNames"]), ""),
    }
    review = {"spec": {"user": user, "resourceAttributes": action}}
    return api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
