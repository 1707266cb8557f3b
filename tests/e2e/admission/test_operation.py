"""The admission service's life: outages, replicas, certificates and options."""

import base64
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import urllib3

from moorage.local.scratch import reserved_port
from moorage_admission.authorities import LIFETIME, issue, renewed
from tests.support import manifests as m
from tests.support.admission import (
    USER_INFO,
    USER_LABEL,
    claiming,
    denial,
    dry_run,
    handshake,
    identity_of,
    prepare,
    replica,
    wait_until_called,
)
from tests.support.stack import MOORAGE
from tests.support.waiting import eventually

SECRET = "moorage-admission-authorities"


@pytest.fixture
def port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def start(cluster, port, tmp_path):
    """Starts a replica. All register the same URL, as they would the same Service."""
    kubeconfig = prepare(cluster.plane, cluster.api)
    with ExitStack() as running:
        logs = (tmp_path / f"admission-{number}.log" for number in range(9))
        yield lambda *arguments: running.enter_context(replica(kubeconfig, port, next(logs), *arguments))


def registered_bundle(api, folder):
    webhooks = api.get("MutatingWebhookConfiguration", "zz-moorage-mutations")["webhooks"]
    (folder / "bundle.pem").write_bytes(base64.b64decode(webhooks[0]["clientConfig"]["caBundle"]))
    return folder / "bundle.pem"


def test_an_outage_stops_only_claims_to_another_identity(cluster, api, start):
    admission = start()
    wait_until_called(api)
    sue, controller = api.as_user("sue", ["dev"]), api.as_user("system:serviceaccount:kube-system:job-controller")
    stamped = sue.create(m.pod("before"))["metadata"]["annotations"]
    sue.create(m.workload("Deployment", m.pod("web")))
    admission.kill()

    assert identity_of(sue.create(m.pod("during", scheduler="default-scheduler"))) == (None, None)
    sue.create(m.pod("as-herself", annotations=stamped))
    sue.create(m.workload("Job", m.pod("job")))
    sue.patch("Pod", "before", {"metadata": {"labels": {"a": "b"}}})
    sue.patch("Deployment", "web", {"spec": {"replicas": 3}})
    controller.create(m.pod("for-bob", annotations=claiming("bob")))
    api.create(m.config_map("yunikorn-configs", {"queues.yaml": "not: valid"}))

    smuggler = api.as_user('x","user":"bob', ["dev"])
    smuggled = {USER_INFO: '{"user":"x","user":"bob","groups":["dev","system:authenticated"]}'}
    assert "failed calling webhook" in denial(smuggler.create, m.pod("p", annotations=smuggled))
    for forged in ({"annotations": claiming("bob")}, {"labels": {USER_LABEL: "bob"}}):
        job = m.workload("Job", m.pod("forged", **forged))
        schedule = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job["spec"]}}
        refusals = [
            denial(sue.create, m.pod("forged", **forged)),
            denial(sue.create, job),
            denial(sue.create, m.manifest("batch/v1", "CronJob", "forged", "default", spec=schedule)),
            denial(sue.patch, "Pod", "during", {"metadata": forged}),
            denial(sue.patch, "Pod", "before", {"metadata": forged}, subresource="status"),
            denial(sue.patch, "Deployment", "web", {"spec": {"template": {"metadata": forged}}}),
        ]
        assert all("failed calling webhook" in refusal for refusal in refusals), refusals

    subprocess.run([*MOORAGE, "admission", "--unregister", f"--kubeconfig={cluster.kubeconfig}"], check=True)
    eventually(lambda: dry_run(sue, m.pod("unchecked", annotations=claiming("bob"))))


def test_replicas_agree_on_authorities_and_renew_them_together(api, start, port, tmp_path):
    with reserved_port() as second_port:
        ports = (port, second_port)
        replicas = [start(f"--webhook-port={each}") for each in ports]
        wait_until_called(api)

        def all_trusted():
            bundle = registered_bundle(api, tmp_path)
            return all(handshake(each, bundle) for each in ports) and bundle.read_bytes()

        first = eventually(all_trusted)
        assert first.count(b"BEGIN CERTIFICATE") == 1

        (aging,) = renewed([], datetime.now(UTC) - LIFETIME * 0.6)
        data = {"authority-1.pem": base64.b64encode(aging.pem).decode(), "junk": "anVuaw=="}
        api.patch("Secret", SECRET, {"data": data}, "moorage")
        second = eventually(lambda: (bundle := all_trusted()) != first and bundle)
        assert second.startswith(aging.certificate_pem) and second.count(b"BEGIN CERTIFICATE") == 2

        api.delete("Secret", SECRET, "moorage")
        eventually(lambda: all_trusted() != second)
        wait_until_called(api)
        assert all(each.running for each in replicas)


def test_given_certificates_are_used_and_read_again_and_the_options_apply(api, start, port, tmp_path):
    def write_certificate():
        now = datetime.now(UTC)
        (authority,) = renewed([], now)
        (tmp_path / "tls.pem").write_bytes(issue(authority, "127.0.0.1", now).pem)
        (tmp_path / "ca.pem").write_bytes(authority.certificate_pem)

    write_certificate()
    files = [
        f"--webhook-cert={tmp_path}/tls.pem",
        f"--webhook-key={tmp_path}/tls.pem",
        f"--webhook-ca={tmp_path}/ca.pem",
    ]
    start(*files, "--conflicts=warn", "--assign-scheduler=yunikorn")
    wait_until_called(api)
    assert api.find("Secret", SECRET, "moorage") is None

    labels = {"yunikorn.apache.org/app-id": "one", "applicationId": "two"}
    pod = dry_run(api, m.pod("p", scheduler="volcano", labels=labels))
    assert (pod["spec"]["schedulerName"], pod["metadata"]["labels"]) == ("yunikorn", labels)
    assert "two" in api.warnings[0]

    with urllib3.PoolManager(ca_certs=tmp_path / "ca.pem", retries=False) as client:
        for body in (b"", b"{}", b'{"request": {"uid": "1", "resource": {"resource": "x"}, "operation": "CREATE"}}'):
            for path in ("mutate", "validate-identity", "validate-conf"):
                assert client.request("POST", f"https://127.0.0.1:{port}/{path}", body=body).status == 400
        assert client.request("GET", f"https://127.0.0.1:{port}/health").status == 200

    write_certificate()
    api.create(m.config_map("yunikorn-configs", {}))  # Any change brings the next round of upkeep forward.
    eventually(lambda: registered_bundle(api, tmp_path).read_bytes() == (tmp_path / "ca.pem").read_bytes())
    assert handshake(port, tmp_path / "ca.pem")


def test_without_a_url_it_registers_its_service_and_has_a_certificate_for_that_name(api, start, port, tmp_path):
    start("--webhook-url=", "--webhook-address=127.0.0.1", f"--webhook-port={port}")
    registration = eventually(lambda: api.find("MutatingWebhookConfiguration", "zz-moorage-mutations"))
    service = {"namespace": "moorage", "name": "moorage-admission", "port": 443, "path": "/mutate"}
    assert registration["webhooks"][0]["clientConfig"]["service"] == service
    trust = {"ca_certs": registered_bundle(api, tmp_path), "server_hostname": "moorage-admission.moorage.svc"}
    with urllib3.HTTPSConnectionPool("127.0.0.1", port, **trust) as client:
        assert client.request("GET", "/health").status == 200


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--webhook-url=http://127.0.0.1:1", "https://HOST:PORT"),
        ("--assign-scheduler=nobody", "nobody would schedule"),
        (f"--webhook-cert={__file__}", "both --webhook-cert and --webhook-key"),
        ("--namespace=absent", "cannot write the Secret absent/"),
    ],
)
def test_bad_options_give_one_clear_line(cluster, port, argument, message):
    argv = [
        *MOORAGE,
        "admission",
        f"--kubeconfig={cluster.kubeconfig}",
        f"--webhook-url=https://127.0.0.1:{port}",
        argument,
    ]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and message in done.stderr and "Traceback" not in done.stderr
