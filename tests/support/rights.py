"""The tests of the watcher and the binder run with the chart's rights."""

from tests.support import manifests as m
from tests.support.admission import grant
from tests.support.chart import rules_of
from tests.support.waiting import eventually


def grant_rights(api, service):
    """To a user named after the service."""
    api.apply(m.namespace("moorage"))
    for namespace, rules in rules_of(service).items():
        grant(api, service, {"kind": "User", "name": service}, rules, namespace)
        eventually(lambda rules=rules: may(api, service, rules[0]))


def may(api, user, rule):
    action = {
        "namespace": "moorage",
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "verb": rule["verbs"][0],
        "name": next(iter(rule.get("resourceNames", ())), ""),
    }
    review = {"spec": {"user": user, "resourceAttributes": action}}
    return api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
