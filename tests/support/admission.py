"""The admission service on a real API server, and real users to meet it."""

import json
import ssl

from moorage.local.processes import Process
from tests.support import manifests as m
from tests.support.api import ApiError
from tests.support.chart import rules_of
from tests.support.stack import MOORAGE
from tests.support.waiting import eventually

USER_INFO = "yunikorn.apache.org/user.info"
USER_LABEL = "yunikorn.apache.org/username"
RBAC = "rbac.authorization.k8s.io"
ACCOUNT = "system:serviceaccount:moorage:moorage-admission"


def rule(group, resources, verbs, names=()):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": list(names)}


def grant(api, name, subject, rules, namespace=None):
    kind = "Role" if namespace else "ClusterRole"
    role = {"apiGroup": RBAC, "kind": kind, "name": name}
    api.create(m.manifest(f"{RBAC}/v1", kind, name, namespace, rules=rules))
    api.create(m.manifest(f"{RBAC}/v1", f"{kind}Binding", name, namespace, roleRef=role, subjects=[subject]))


def prepare(plane, api):
    """Gives the service the chart's rights, and everyone the right to run workloads."""
    api.apply(m.namespace("moorage"))
    account = {"kind": "User", "name": ACCOUNT}
    for namespace, rules in rules_of("admission").items():
        grant(api, "admission", account, rules, namespace)
    # Without the chart it also creates what it fills in.
    registrations = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]
    grant(api, "no-chart", account, [rule("admissionregistration.k8s.io", registrations, ["create"])])
    grant(api, "no-chart", account, [rule("", ["secrets"], ["create"])], "moorage")
    workloads = [rule("", ["pods", "pods/status", "replicationcontrollers"], ["*"])]
    workloads += [rule(group, ["*"], ["*"]) for group in ("apps", "batch")]
    grant(api, "workloads", {"kind": "Group", "name": "system:authenticated"}, workloads)
    as_service = api.as_user(ACCOUNT)
    eventually(lambda: api.as_user("sue").list("Pod") is not None and as_service.list("Namespace"))
    eventually(lambda: as_service.find("ConfigMap", "yunikorn-configs", "moorage") != "")
    return plane.kubeconfig_for(ACCOUNT, [])


def replica(kubeconfig, port, log, *arguments):
    argv = [*MOORAGE, "admission", f"--kubeconfig={kubeconfig}", f"--webhook-url=https://127.0.0.1:{port}", *arguments]
    return Process("admission", argv, log=log)


def dry_run(api, manifest):
    return api.create(manifest, dryRun="All")


def denial(call, *arguments, **keywords):
    """The message with which the API server refuses the call."""
    try:
        call(*arguments, **keywords)
    except ApiError as error:
        return error.message
    raise AssertionError("the request was allowed")


def wait_until_called(api):
    """The API server has taken up both registrations."""
    eventually(lambda: USER_INFO in dry_run(api, m.pod("probe"))["metadata"].get("annotations", {}))
    broken = m.config_map("yunikorn-defaults", {"kubernetes.qps": "many"})
    eventually(lambda: "invalid queue configuration" in denial(dry_run, api, broken))


def claiming(user, groups=()):
    return {USER_INFO: json.dumps({"user": user, "groups": list(groups)})}


def identity_of(pod):
    info = json.loads(pod["metadata"].get("annotations", {}).get(USER_INFO, "{}"))
    return info.get("user"), info.get("groups")


def handshake(port, trust_bundle):
    """Fails an assertion unless the server there has a certificate that the bundle vouches for."""
    try:
        return ssl.get_server_certificate(("127.0.0.1", port), ca_certs=str(trust_bundle), timeout=10)
    except OSError as error:
        raise AssertionError(error) from error
