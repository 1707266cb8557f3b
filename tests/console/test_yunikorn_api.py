"""YuniKorn's REST API, as its scripts read it."""

import hashlib
from urllib.parse import quote

import pytest
import yaml

from tests.support.records import GIB, START_MS
from tests.support.small_cluster import MARKUP, QUEUES

P = "/ws/v1/partition/default"
ETL_POD = {"vcore": 1000, "memory": GIB, "pods": 1}
SUBMITTED_NS = (START_MS + 70_000) * 10**6


def times(amounts, count):
    return {name: amount * count for name, amount in amounts.items()}


def ids(applications):
    return {app["applicationID"] for app in applications}


def test_the_cluster_and_its_partition(console):
    (cluster,) = console.get("/ws/v1/clusters")
    assert (cluster["partition"], cluster["clusterName"]) == ("default", "kubernetes")
    (partition,) = console.get("/ws/v1/partitions")
    assert partition["capacity"]["capacity"]["vcore"] == 12_000
    assert partition["capacity"]["usedCapacity"] == {"vcore": 4000, "memory": 3 * GIB, "pods": 4}
    assert partition["capacity"]["utilization"]["vcore"] == 33
    assert partition["applications"] == {"Running": 2, "Accepted": 2, "Completed": 1, "Rejected": 1, "total": 6}
    assert (partition["totalNodes"], partition["totalContainers"]) == (3, 4)
    assert partition["nodeSortingPolicy"]["type"] == "fair"


def test_a_queue_has_yunikorns_fields_and_no_empty_ones(console):
    queue = console.get(f"{P}/queue/root.batch")
    assert queue.pop("properties") == {"preemption.delay": "90s", "note": MARKUP}
    assert queue.pop("headroom").items() >= {"vcore": 0, "memory": 7 * GIB}.items()
    assert queue == {
        "queuename": "root.batch",
        "status": "Active",
        "partition": "default",
        "parent": "root",
        "isLeaf": True,
        "isManaged": True,
        "maxResource": {"vcore": 3000, "memory": 10 * GIB},
        "guaranteedResource": {"vcore": 1000},
        "allocatedResource": times(ETL_POD, 3),
        "pendingResource": times(ETL_POD, 2),
        "absUsedCapacity": {"vcore": 100, "memory": 30},
        "maxRunningApps": 5,
        "runningApps": 1,
        "currentPriority": 0,
        "sortingPolicy": "fifo",
        "prioritySorting": True,
        "preemptionEnabled": True,
        "isPreemptionFence": False,
        "preemptionDelay": "1m30s",
        "quotaPreemptionDelay": "0s",
        "isPriorityFence": False,
    }


def test_the_tree_is_whole_and_a_queue_has_children_only_on_request(console):
    root = console.get(f"{P}/queues")
    assert root["childNames"] == ["root.batch", "root.ml", "root.web"]
    assert root["maxResource"]["vcore"] == 12_000
    assert root["pendingResource"]["vcore"] == 2000 + 4000 + 100
    assert root["children"][1]["children"][0]["queuename"] == "root.ml.training"
    assert "children" not in console.get(f"{P}/queue/root.ml")
    assert console.request(f"{P}/queue/ROOT.ml?subtree").json() == root["children"][1]


def test_an_application_has_its_asks_and_allocations(console):
    app = console.get(f"{P}/application/etl")
    assert app == console.get(f"{P}/queue/root.batch/application/etl")
    assert (app["applicationState"], app["user"], app["groups"]) == ("Running", "alice", ["dev"])
    assert (app["submissionTime"], app["startTime"]) == (SUBMITTED_NS, START_MS + 70_000)
    assert app["usedResource"] == app["maxUsedResource"] == times(ETL_POD, 3)
    assert app["pendingResource"] == times(ETL_POD, 2)
    assert [step["applicationState"] for step in app["stateLog"]] == ["Accepted", "Running"]
    assert app["allocations"][0] == {
        "allocationKey": "etl-0",
        "allocationTags": {
            "kubernetes.io/meta/namespace": "default",
            "kubernetes.io/meta/podName": "etl-0",
            "kubernetes.io/label/team": "data",
        },
        "requestTime": SUBMITTED_NS,
        "allocationTime": SUBMITTED_NS,
        "resource": ETL_POD,
        "priority": "0",
        "nodeId": "b",
        "applicationId": "etl",
        "originator": True,
    }
    assert [ask["allocationKey"] for ask in app["requests"]] == ["etl-3", "etl-4"]
    assert "would exceed the max of queue root.batch" in app["requests"][0]["allocationLog"][0]["message"]


def test_task_groups_show_as_placeholder_data(console):
    expected = [{"taskGroupName": "worker", "count": 3, "minResource": {"vcore": 4000, "pods": 1}}]
    assert console.get(f"{P}/application/train")["placeholderData"] == expected


def test_applications_by_state_and_by_queue(console):
    assert ids(console.get(f"{P}/applications/active")) == {"etl", "shop", "train", MARKUP}
    assert ids(console.get(f"{P}/applications/Active", status="Running")) == {"etl", "shop"}
    assert ids(console.get(f"{P}/queue/root.web/applications")) == {"shop", MARKUP}
    assert ids(console.get(f"{P}/queue/root.web/applications/active", status="accepted")) == {MARKUP}
    assert console.get(f"{P}/queue/root.ml/applications") == []
    assert console.get(f"{P}/application/{quote(MARKUP, safe='')}")["user"] == MARKUP
    (rejected,) = console.get(f"{P}/applications/rejected")
    assert "no placement rule matched" in rejected["rejectedMessage"]
    (done,) = console.get(f"{P}/applications/completed")
    assert [step["applicationState"] for step in done["stateLog"]] == ["Accepted", "Running", "Completing", "Completed"]
    assert done["resourceHistory"] == {"resourceUsage": {"UNKNOWN": {"vcore": 10_000, "pods": 10}}}


def test_nodes_tell_our_pods_from_others(console):
    marked, a, b = console.get(f"{P}/nodes")
    assert a == console.get(f"{P}/node/a")
    assert marked == console.get(f"{P}/node/{quote(MARKUP, safe='')}")
    assert (a["occupied"], a["available"]["vcore"]) == ({"vcore": 500, "pods": 1}, 3500)
    assert [each["allocationKey"] for each in a["foreignAllocations"]] == ["agent"]
    assert "allocations" not in a
    assert (b["allocated"]["vcore"], b["utilized"]["vcore"], len(b["allocations"])) == (4000, 100, 4)
    assert (b["schedulable"], marked["schedulable"]) == (True, False)
    (cluster,) = console.get("/ws/v1/scheduler/node-utilizations")
    buckets = next(each["utilization"] for each in cluster["utilizations"] if each["type"] == "vcore")
    filled = {each["bucketName"]: each["nodeNames"] for each in buckets if "numOfNodes" in each}
    assert (len(buckets), filled) == (10, {"0-10%": [MARKUP], "10-20%": ["a"], "90-100%": ["b"]})


def test_usage_by_user_and_group(console):
    assert [user["userName"] for user in console.get(f"{P}/usage/users")] == ["alice", "nobody"]
    alice = console.get(f"{P}/usage/user/alice")
    assert alice["groups"] == {"etl": "dev"}
    usage = {"resourceUsage": times(ETL_POD, 3), "runningApplications": ["etl"]}
    batch = {"queuePath": "root.batch", **usage, "maxResources": {"vcore": 3000}}
    assert alice["queues"] == {"queuePath": "root", **usage, "children": [{**batch, "maxApplications": 2}]}
    (dev,) = console.get(f"{P}/usage/groups")
    assert dev == console.get(f"{P}/usage/group/dev")
    assert (dev["applications"], dev["queues"]["children"]) == (["etl"], [batch])


def test_the_configuration_in_both_formats(console):
    checksum = hashlib.sha256(QUEUES.encode()).hexdigest().upper()
    as_yaml = yaml.safe_load(console.request("/ws/v1/config").data)
    assert as_yaml["checksum"] == checksum
    assert as_yaml["partitions"][0]["queues"][0]["queues"][0]["maxapplications"] == 5
    as_json = console.request("/ws/v1/config", headers={"Accept": "application/json"}).json()
    root = as_json["Partitions"][0]["Queues"][0]
    assert (as_json["Checksum"], root["SubmitACL"]) == (checksum, "*")
    assert root["Queues"][0]["Resources"]["Max"] == {"vcore": "3", "memory": "10Gi"}
    assert console.get(f"{P}/placementrules") == [
        {"name": "provided", "parameters": {"create": "false"}, "filter": {"type": "deny", "userList": ["mallory"]}},
        {"name": "recovery", "parameters": {"queue": "root.@recovery@"}},
    ]


def test_validating_a_configuration(console):
    def verdict(body):
        return console.request("/ws/v1/validate-conf", "POST", body=body)

    assert verdict(QUEUES).json().items() >= {"allowed": True, "checksumMatch": True}.items()
    assert verdict(QUEUES + "\n").json().items() >= {"allowed": True, "checksumMatch": False}.items()
    refused = verdict(QUEUES.replace("vcore: 1", "vcore: lots"))
    assert (refused.status, refused.json()["allowed"]) == (200, False)
    assert "lots" in refused.json()["reason"]
    assert not verdict(b"\xff\xfe").json()["allowed"]
    assert verdict(b"#" * (4 * 2**20 + 1)).status == 413


def test_history_health_and_the_dump(console):
    assert [each["totalContainers"] for each in console.get("/ws/v1/history/containers")] == ["0", "0"]
    assert console.get("/ws/v1/history/apps")[0] == {"timestamp": START_MS * 10**6, "totalApplications": "0"}
    health = console.get("/ws/v1/scheduler/healthcheck")
    assert not health["Healthy"]
    assert [check["Name"] for check in health["HealthChecks"] if not check["Succeeded"]] == ["Watches"]
    moved = console.request("/ws/v1/fullstatedump")
    assert (moved.status, moved.headers["Location"]) == (301, "/debug/fullstatedump")
    dump = console.get("/debug/fullstatedump")
    assert (len(dump["applications"]), dump["queues"]) == (6, [console.get(f"{P}/queues")])
    assert dump["nodes"][0]["nodesInfo"] == console.get(f"{P}/nodes")
    assert b"get_stack" in console.request("/debug/stack").data


def test_events_tell_an_applications_life(console):
    batch = console.get("/ws/v1/events/batch")
    events = batch["EventRecords"]
    assert (batch["LowestID"], batch["HighestID"]) == (0, len(events) - 1)
    own = [each for each in events if each["objectID"] == "finished"]
    life = [(each["eventChangeType"], each.get("eventChangeDetail", 0)) for each in own]
    assert life == [(2, 0), (1, 203), (1, 204), (2, 201), (2, 200), (1, 206), (3, 500), (1, 207), (1, 208), (3, 0)]
    assert own[4]["resource"] == {"resources": {"vcore": {"value": 1000}, "pods": {"value": 1}}}
    assert console.get("/ws/v1/events/batch", start=3, count=2)["EventRecords"] == events[3:5]
    assert console.get("/ws/v1/events/batch", start=10**17)["EventRecords"] is None


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/ws/v1/partition/other/queues", 404),
        (f"{P}/queue/root.none", 404),
        (f"{P}/queue/root..x", 400),
        (f"{P}/queue/root.web/application/etl", 404),
        (f"{P}/queue/root.web/applications/completed", 400),
        (f"{P}/applications/all", 400),
        (f"{P}/applications/active?status=asleep", 400),
        (f"{P}/application/finished", 404),
        (f"{P}/node/none", 404),
        (f"{P}/usage/user/none", 404),
        ("/ws/v1/events/batch?count=0", 400),
        ("/ws/v1/events/batch?start=-1", 400),
        (f"/ws/v1/events/stream?count={'9' * 5000}"[:4000], 400),
        ("/ws/v1/none", 404),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_errors_have_yunikorns_form(console, path, status):
    response = console.request(path)
    error = response.json()
    assert response.status == error["status_code"] == status
    assert error["message"] == error["description"] != ""
