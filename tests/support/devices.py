"""Builders of Dynamic Resource Allocation manifests."""

from tests.support.manifests import manifest

DRIVER = "gpu.example.com"
RESOURCE_API = "resource.k8s.io/v1"
ATTRIBUTES = f'device.attributes["{DRIVER}"]'
CAPACITY = f'device.capacity["{DRIVER}"]'


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name="gpu", *expressions, **spec):
    chosen = selectors(*expressions or [f'device.driver == "{DRIVER}"'])
    return manifest(RESOURCE_API, "DeviceClass", name, spec={"selectors": chosen, **spec})


def device(name, memory=None, **attributes):
    """An attribute given as a dict is written as it is."""
    kinds = {bool: "bool", int: "int", str: "string"}
    typed = {key: value if type(value) is dict else {kinds[type(value)]: value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}} if memory else {}}


def device_slice(name, devices, *, pool=None, driver=DRIVER, generation=1, slices=1, **where):
    """On the node of its own name, unless `where` says otherwise. A number stands for that many plain devices."""
    spec = {
        "driver": driver,
        "pool": {"name": pool or name, "generation": generation, "resourceSliceCount": slices},
        "devices": [device(f"gpu-{index}") for index in range(devices)] if isinstance(devices, int) else devices,
        **(where or {"nodeName": name}),
    }
    return manifest(RESOURCE_API, "ResourceSlice", name, spec=spec)


def ask(*expressions, device_class="gpu", **fields):
    return {"deviceClassName": device_class, "selectors": selectors(*expressions), **fields}


def request(name, *alternatives):
    if len(alternatives) == 1:
        return {"name": name, "exactly": alternatives[0]}
    return {"name": name, "firstAvailable": [{"name": f"a{index}", **each} for index, each in enumerate(alternatives)]}


def claim_spec(*requests, **fields):
    return {"devices": {"requests": list(requests) or [request("gpu", ask())], **fields}}


def claim(name, *requests, namespace="default", **fields):
    return manifest(RESOURCE_API, "ResourceClaim", name, namespace, spec=claim_spec(*requests, **fields))


def claim_template(name, *requests, **fields):
    spec = {"spec": claim_spec(*requests, **fields)}
    return manifest(RESOURCE_API, "ResourceClaimTemplate", name, "default", spec=spec)


def allocated(claim, pool, *devices, node=None, driver=DRIVER, users=()):
    name = claim["spec"]["devices"]["requests"][0]["name"]
    allocation = {
        "devices": {"results": [{"request": name, "driver": driver, "pool": pool, "device": each} for each in devices]}
    }
    if node:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [term]}
    claim["metadata"]["finalizers"] = ["resource.kubernetes.io/delete-protection"]
    reserved = [{"resource": "pods", "name": uid, "uid": uid} for uid in users]
    return {**claim, "status": {"allocation": allocation, "reservedFor": reserved}}


def using(*claims):
    return [{"name": f"c{index}", "resourceClaimName": name} for index, name in enumerate(claims)]
