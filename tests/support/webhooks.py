"""A validating webhook that a test scripts, to make the real API server refuse, fail or stall."""

import json
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from moorage.local.scratch import LOOPBACK
from tests.support import manifests as m
from tests.support.api import ApiError
from tests.support.waiting import eventually

PREFIX = "hooked"
"""Only objects whose name starts with this are sent to the webhook."""
BROKEN = "broken"


class Webhook:
    def __init__(self):
        self.verdict = lambda name: None
        """Returns None to allow, an HTTP status to deny with, or BROKEN. It may block."""
        self.seen = []
        self.released = threading.Event()

    def hold(self, name):
        """A verdict that allows once `released` is set."""
        self.released.wait()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


@contextmanager
def webhook(cluster, *resources):
    hook, probe = Webhook(), f"{PREFIX}-probe-{uuid4()}"

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            if request["name"] == probe:
                verdict = 418
            else:
                hook.seen.append(request["name"])
                verdict = hook.verdict(request["name"])
            review["response"] = {"uid": request["uid"], "allowed": not verdict}
            if verdict:
                review["response"]["status"] = {"code": verdict, "message": "not today"}
            body = b"" if verdict == BROKEN else json.dumps(review).encode()
            self.send_response(500 if verdict == BROKEN else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    identity = cluster.plane.folder / f"{probe}.pem"
    identity.write_bytes(cluster.plane.issue("webhook").pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity)
    with _Server((LOOPBACK, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            _register(cluster, server.server_port, resources)
            eventually(lambda: _is_called(cluster.api, probe))
            yield hook
        finally:
            hook.released.set()
            server.shutdown()


def _register(cluster, port, resources):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["secrets", *resources]}
    entry = {
        "name": "scripted.example.com",
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port}",
            "caBundle": b64encode(cluster.plane.authority.certificate_pem).decode(),
        },
        "rules": [rule],
        "matchConditions": [{"name": "named", "expression": f"request.name.startsWith('{PREFIX}')"}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.api.create(m.manifest("admissionregistration.k8s.io/v1", kind, "scripted", webhooks=[entry]))


def _is_called(api, probe):
    try:
        api.create(m.manifest("v1", "Secret", probe), dryRun="All")
    except ApiError as error:
        return error.status == 418
    return False
