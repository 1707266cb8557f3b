"""What a tenant could write and the API server would accept. Each case is a function that gives manifests.

`n` is how many of a thing there are. Cases use the same names, so give each a cluster or a namespace of its own.
"""

import json

from tests.support import devices, storage
from tests.support import manifests as m
from tests.support.gangs import group_member, task
from tests.support.pod_groups import PLUGINS, VOLCANO, pod_group
from tests.support.policies import PREFERRED, REQUIRED

CASES = {}
YUNIKORN = "yunikorn.apache.org/"
INT32 = 2**31 - 1
ODD = [
    "\0",
    "a\nb",
    "\x1b[2J",
    "²",
    "٣",
    "İß",
    "\u202e",
    "😀",
    "%s{0}",
    "a/b",
    "..",
    " ",
    "root.@recovery@",
    "x" * 20_000,
]
UUID = f"{devices.ATTRIBUTES}.uuid"


def case(build):
    CASES[build.__name__] = build
    return build


def waiting_and_bound(cpu="100m", **fields):
    """A tenant can set `nodeName`, and so pass by whatever is asked of a waiting pod."""
    return [m.pod("waiting", cpu, **fields), m.pod("bound", cpu, nodeName="n0", **fields)]


def with_task_groups(groups, name="driver", parameters=""):
    annotations = {
        YUNIKORN + "task-groups": json.dumps(groups, separators=(",", ":")),
        YUNIKORN + "task-group-name": "g0",
        YUNIKORN + "schedulingPolicyParameters": parameters,
    }
    return m.pod(name, labels={"applicationId": f"gang-{name}"}, annotations=annotations)


def group(index, members=1, cpu="1m", **fields):
    return {"name": f"g{index}", "minMember": members, "minResource": {"cpu": cpu}, **fields}


def claiming(*claims):
    return [*claims, m.pod("p", resourceClaims=devices.using(*(each["metadata"]["name"] for each in claims)))]


def selecting(*expressions):
    return claiming(devices.claim("c", devices.request("r", devices.ask(*expressions))))


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def term(*expressions, key=m.HOSTNAME, **fields):
    return {"labelSelector": {"matchExpressions": list(expressions)}, "topologyKey": key, **fields}


@case
def huge_quantities(n):
    sizes = ["9223372036854775807", "8Ei", "1e300", "9" * 100, "1n"]
    return [
        m.pod(f"p{index}{node}", size, size, resources={"example.com/x": 9 * 10**15}, nodeName=node or None)
        for index, size in enumerate(sizes)
        for node in ("", "n0")
    ]


@case
def huge_quantities_on_one_node(n):
    return [m.pod(f"p{index}", "8E", "8Ei", nodeName="n0") for index in range(n)]


@case
def resource_names(n):
    return waiting_and_bound(resources={f"example.com/r{index}": 1 for index in range(n)})


@case
def resource_names_in_init_containers(n):
    sidecar = m.container("side", resources={f"a.b/r{index}": 1 for index in range(n)}, restartPolicy="Always")
    return waiting_and_bound(initContainers=[sidecar, *(m.container(f"c{index}") for index in range(n))])


@case
def tolerations(n):
    return waiting_and_bound(tolerations=[{"key": f"k{index}", "operator": "Exists"} for index in range(n)])


@case
def host_ports(n):
    ports = [{"containerPort": 80, "hostPort": 1 + index} for index in range(n)]
    return waiting_and_bound(containers=[m.container(ports=ports)])


@case
def node_terms(n):
    terms = [{"matchExpressions": [expression(m.HOSTNAME, "Gt", str(index))]} for index in range(n)]
    return waiting_and_bound(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})


@case
def node_comparisons(n):
    return node_terms(min(n, 1900))


@case
def node_values(n):
    names = expression(m.HOSTNAME, "NotIn", *(f"n{index}" for index in range(10 * n)))
    return waiting_and_bound(
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [names]}]}}}
    )


@case
def node_terms_within_the_limit(n):
    names = [
        expression(m.HOSTNAME, "NotIn", *(f"x{index}-{each}" for each in range(10))) for index in range(min(n, 1900))
    ]
    return waiting_and_bound(
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": names}]}}}
    )


@case
def preferred_terms_within_the_limit(n):
    return preferred_terms_aimed_at_everyone(100)


@case
def anti_affinity_terms(n):
    terms = [term(expression(f"k{index}", "DoesNotExist"), key=m.ZONE, namespaces=["none"]) for index in range(n)]
    return waiting_and_bound(affinity={"podAntiAffinity": {REQUIRED: terms}})


@case
def anti_affinity_terms_aimed_at_everyone(n):
    terms = [term(expression(f"k{index}", "DoesNotExist"), key="rack", namespaceSelector={}) for index in range(n)]
    return waiting_and_bound(affinity={"podAntiAffinity": {REQUIRED: terms}})


@case
def preferred_terms_aimed_at_everyone(n):
    terms = [term(expression(f"k{index}", "DoesNotExist"), namespaceSelector={}) for index in range(n)]
    weighted = [{"weight": 100, "podAffinityTerm": each} for each in terms]
    return waiting_and_bound(affinity={"podAffinity": {PREFERRED: weighted}})


@case
def affinity_terms_within_the_limit(n):
    absent = [expression(f"k{index}", "DoesNotExist") for index in range(11)]
    terms = [term(*absent, expression(f"t{index}", "DoesNotExist"), namespaceSelector={}) for index in range(16)]
    return waiting_and_bound(affinity={"podAffinity": {REQUIRED: terms}})


@case
def requirements_in_one_term(n):
    absent = [expression(f"k{index}", "DoesNotExist") for index in range(n)]
    return waiting_and_bound(
        affinity={"podAntiAffinity": {REQUIRED: [term(*absent, key="rack", namespaceSelector={})]}}
    )


@case
def values_and_namespaces_in_one_term(n):
    names = [f"v{index}" for index in range(5 * n)]
    terms = [term(expression("app", "In", *names), namespaces=names), term(namespaces=names, key="rack")]
    return waiting_and_bound(affinity={"podAntiAffinity": {REQUIRED: terms}})


@case
def a_selector_on_unique_labels(n):
    return waiting_and_bound(
        affinity={
            "podAntiAffinity": {REQUIRED: [term(expression("index", "Exists"), key="rack", namespaceSelector={})]}
        }
    )


@case
def spread_constraints(n):
    return waiting_and_bound(topologySpreadConstraints=[m.spread({"a": "b"}, f"k{index}") for index in range(n)])


@case
def huge_skews(n):
    constraints = [m.spread({"a": "b"}, max_skew=INT32) | {"minDomains": INT32}]
    constraints += [m.spread({"a": "b"}, m.HOSTNAME, INT32, "ScheduleAnyway")]
    return waiting_and_bound(labels={"a": "b"}, topologySpreadConstraints=constraints)


@case
def labels(n):
    many = {f"k{index}": "v" for index in range(n)}
    keyed = m.spread({}) | {"matchLabelKeys": list(many)}
    return waiting_and_bound(labels=many, topologySpreadConstraints=[keyed])


@case
def missing_claims(n):
    names = [f"c{index}" for index in range(n)]
    return waiting_and_bound(volumes=storage.mounts(*names), resourceClaims=devices.using(*names))


@case
def volume_claims(n):
    names = [f"c{index}" for index in range(n // 5)]
    return [*(storage.claim(name, "8Ei") for name in names), *waiting_and_bound(volumes=storage.mounts(*names))]


@case
def inline_disks(n):
    disks = [{"name": f"v{index}", "gcePersistentDisk": {"pdName": f"d{index}"}} for index in range(n)]
    disks += [{"name": "ceph", "rbd": {"image": "i" * n, "monitors": [f"m{index}" for index in range(n)]}}]
    return waiting_and_bound(volumes=disks)


@case
def odd_volume_claims(n):
    keys = ("volume.kubernetes.io/selected-node", "moorage.io/tried-nodes", "moorage.io/node-selections")
    texts = [*ODD, "", "9" * 15]
    claims = [storage.claim(f"c{index}", annotations=dict.fromkeys(keys, text)) for index, text in enumerate(texts)]
    return claims + [m.pod(f"p{index}", volumes=storage.mounts(f"c{index}")) for index in range(len(texts))]


@case
def odd_characters(n):
    keys = [YUNIKORN + key for key in ("app-id", "queue", "user.info", "task-groups", "task-group-name")]
    keys += ["scheduling.k8s.io/group-name", "moorage.io/gang-topology-required"]
    return [
        m.pod(f"p{index}-{number}", annotations={key: text})
        for index, key in enumerate(keys)
        for number, text in enumerate(ODD)
    ]


@case
def odd_task_groups(n):
    def fields(text):
        odd = expression(text, "Gt", text)
        return {
            "name": text,
            "minResource": {text: 1},
            "labels": {text: text},
            "nodeSelector": {"\0name": text},
            "affinity": {"podAffinity": {PREFERRED: [{"weight": -INT32, "podAffinityTerm": term(odd, key=text)}]}},
            "topologySpreadConstraints": [m.spread({}, m.ZONE, -INT32, "ScheduleAnyway") | {"minDomains": -1}],
        }

    return [
        with_task_groups(
            [group(0, 2), group(1, 2) | {key: value}], f"p{index}-{key.lower()}", f"placeholderTimeoutInSeconds={text}"
        )
        for index, text in enumerate([*ODD[:6], "9" * 12])
        for key, value in fields(text).items()
    ]


@case
def nested_annotations(n):
    return [
        m.pod(f"p{index}", annotations={YUNIKORN + key: "[" * 100_000})
        for index, key in enumerate(("user.info", "task-groups"))
    ]


@case
def a_long_quantity(n):
    return [with_task_groups([group(0, cpu="9" * 200_000 + "x")])]


@case
def user_groups(n):
    info = json.dumps({"user": "u", "groups": [f"g{index}" for index in range(2 * n)]})
    return waiting_and_bound(annotations={YUNIKORN + "user.info": info})


@case
def a_billion_members(n):
    groups = [pod_group(PLUGINS, "a", 10**9, scheduleTimeoutSeconds=INT32), pod_group(VOLCANO, "b", 10**9)]
    volcano = m.pod("b", annotations={"scheduling.k8s.io/group-name": "b"})
    return [*groups, group_member("a", "a"), volcano, task("c", "billion", "w", groups={"w": (10**9, 1)})]


@case
def a_huge_gang_of_tiny_members(n):
    return [with_task_groups([group(0, 20 * n)])]


@case
def a_huge_gang_of_huge_members(n):
    return [with_task_groups([group(0, 20 * n, "8E")])]


@case
def task_groups(n):
    return [with_task_groups([group(index, cpu=f"{index + 1}m") for index in range(min(n, 4000))])]


@case
def task_groups_that_cannot_fit(n):
    return [with_task_groups([group(index, n // 5, f"{index + 1000}") for index in range(100)])]


@case
def task_groups_with_terms(n):
    def terms(index):
        return {"podAntiAffinity": {REQUIRED: [m.pod_term({"a": f"{index}-{each}"}) for each in range(50)]}}

    return [with_task_groups([group(index, affinity=terms(index)) for index in range(min(n // 100, 50))])]


@case
def roles(n):
    wanted = {f"r{index}": 1 for index in range(5 * n)} | {"negative": -INT32}
    members = [m.pod(f"p{index}", annotations={"scheduling.k8s.io/group-name": "g"}) for index in range(n // 50)]
    return [pod_group(VOLCANO, "g", 2, minTaskMember=wanted), *members]


@case
def forged_placeholders(n):
    flag = {"internal." + YUNIKORN + "placeholder": "true"}
    pods = [task(f"p{index}", "forged", role) for index, role in enumerate(("g0", "none", ""))]
    pods += [group_member("member", "g"), group_member("bound", "g", "1m", nodeName="n0")]
    for pod in pods:
        pod["metadata"]["annotations"] = pod["metadata"].get("annotations", {}) | flag
    first = task("first", "forged", "g0", groups={"g0": (2, 1000)})
    return [pod_group(PLUGINS, "g", 3), first, group_member("real", "g"), *pods]


@case
def budgets(n):
    absent = [expression(f"k{index}", "DoesNotExist") for index in range(n)]
    spec = {"minAvailable": INT32, "selector": {"matchExpressions": absent}}
    pods = [m.pod(f"p{index}", "1m", nodeName="n1") for index in range(n // 50)]
    return [m.manifest("policy/v1", "PodDisruptionBudget", "b", "default", spec=spec), *pods]


@case
def huge_device_counts(n):
    asks = [devices.ask(count=2**63 - 1), devices.ask(count=2**31), devices.ask(allocationMode="All")]
    return claiming(devices.claim("c", devices.request("r", *asks), devices.request("s", asks[0])))


@case
def device_requests(n):
    requests = [devices.request(f"r{index}", *[devices.ask()] * 8) for index in range(32)]
    return claiming(*(devices.claim(f"c{index}", *requests) for index in range(8)))


@case
def device_requests_within_the_limit(n):
    return claiming(devices.claim("c", *(devices.request(f"r{index}", *[devices.ask()] * 8) for index in range(32))))


@case
def device_search(n):
    alike = {"matchAttribute": f"{devices.DRIVER}/uuid", "requests": ["r6", "r7"]}
    requests = [devices.request(f"r{index}", *[devices.ask()] * 8) for index in range(8)]
    return claiming(devices.claim("c", *requests, constraints=[alike] * 32))


@case
def device_selectors(n):
    def ask(index):
        return devices.ask(*(f'{UUID} != "{index}-{each}"' for each in range(32)))

    return claiming(devices.claim("c", *(devices.request(f"r{index}", ask(index)) for index in range(32))))


@case
def nested_comprehensions(n):
    digits = list(range(20))
    return selecting(f"{digits}.all(a, {digits}.all(b, {digits}.all(c, a + b + c != -size({UUID}))))")


@case
def a_costly_pattern(n):
    return selecting(f'{UUID}.matches(r"\\pL{{400}}")')


@case
def a_string_that_doubles(n):
    return selecting(f"[{UUID}]{'.map(a, a + a + a + a)' * 6}.size() == 0")
