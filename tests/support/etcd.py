"""Reading and writing a control plane's etcd directly."""

from base64 import b64encode

import urllib3


def call(plane, method, body):
    response = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/{method}", json=body, timeout=120)
    assert response.status == 200, response.data
    return response.json()


def under(folder):
    """The range of the keys in a folder such as "/registry/pods/"."""
    return {"key": b64encode(folder.encode()).decode(), "range_end": b64encode(f"{folder[:-1]}0".encode()).decode()}


def count_keys(plane, folder):
    return int(call(plane, "range", {**under(folder), "count_only": True}).get("count", 0))
