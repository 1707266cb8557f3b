import json

import pytest

from tests.benchmarks import openb
from tests.support import devices, storage
from tests.support import manifests as m
from tests.support.gangs import group_member, task
from tests.support.offline import RUN, arriving, as_json, job_pod, moorage, queues, saved, simulate, text_of
from tests.support.pod_groups import PLUGINS, pod_group
from tests.support.policies import upstream


def unnamed(pod, **metadata):
    del pod["spec"]["schedulerName"]
    pod["metadata"] |= metadata
    return pod


def test_equals_are_placed_in_file_order_and_the_rest_say_why():
    outcome = simulate(m.node("n", 2), *(m.pod(name, 1) for name in "zma"))
    assert outcome["placements"] == {"default/z": "n", "default/m": "n"}
    assert outcome["pending"] == {"default/a": "0/1 nodes are available: 1 Insufficient cpu."}
    assert outcome["evictions"] == []


def test_pods_that_name_no_scheduler_are_ours_and_others_are_left_alone():
    dumped = m.pod("dumped", scheduler="default-scheduler")
    dumped["metadata"]["resourceVersion"] = "7"
    pods = [unnamed(m.pod("plain")), dumped, m.pod("theirs", scheduler="volcano")]
    outcome = simulate(m.node("n"), *pods)
    assert list(outcome["placements"]) == ["default/plain", "default/dumped"]
    assert "names the scheduler volcano" in outcome["pending"]["default/theirs"]
    assert not simulate(m.node("n"), *pods, flags=["--scheduler-name", "volcano"])["pending"]


def test_a_folder_of_workloads_and_a_config_map(tmp_path):
    saved(tmp_path / "nodes.yaml", m.node("a", 8), m.manifest("v1", "Service", "web"))
    config = json.dumps(queues(small={"max": {"vcore": 2}}))
    saved(tmp_path / "config.yml", m.config_map("yunikorn-configs", {"queues.yaml": config}))
    saved(tmp_path / "web.yaml", m.workload("Deployment", job_pod("web", "small"), replicas=3))
    result = moorage("simulate", tmp_path)
    assert "default/web-2: would exceed the max of queue root.small" in result.stdout
    assert "2 pods placed, 1 not placed, 0 evicted." in result.stdout
    assert result.stderr == "Note: ignored 1 Service\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    manifests = [queues(a={"max": {"vcore": 1}}), m.node("n"), job_pod("p", "a", 1, 5), job_pod("q", "a", 2)]
    path = saved(tmp_path / "all.yaml", *manifests)
    path.write_text("# ours\n" + path.read_text().replace("'5'", "5"), encoding, newline="\r\n")
    assert as_json("simulate", path) == simulate(*manifests)


def test_a_job_runs_all_its_completions():
    job = m.workload("Job", m.pod("job", 1, annotations={RUN: "600"}), parallelism=3, completions=7)
    outcome = simulate(m.node("n", 2), job)
    assert (len(outcome["finished"]), outcome["pending"], outcome["seconds"]) == (7, {}, 2400)
    assert len(simulate(m.node("n", 2), job, flags=["--until", "15m"])["finished"]) == 2


def test_a_job_of_endless_completions_needs_a_time_to_stop_at(tmp_path):
    job = m.workload("Job", m.pod("job", 1, annotations={RUN: "600"}), completions=10**9)
    assert "give --until" in moorage("simulate", saved(tmp_path / "job.yaml", m.node("n"), job)).stderr
    assert len(simulate(m.node("n"), job, flags=["--until", "25m"])["finished"]) == 2


def test_timed_pods_arrive_when_they_were_created():
    pods = [arriving(m.pod("low", 4), 0), arriving(m.pod("high", 4, priority=10), 120)]
    assert simulate(m.node("n"), *pods)["evictions"] == []
    assert simulate(m.node("n"), *pods, flags=["--timed"])["evictions"] == ["default/low"]


@pytest.mark.parametrize(("delay", "seconds"), [("30s", 30), ("5000h", 18_000_000)])
def test_preemption_waits_out_its_delay(delay, seconds):
    config = queues(a={"guaranteed": {"vcore": 2}}, b={})
    config["partitions"][0]["queues"][0]["queues"][0]["properties"] = {"preemption.delay": delay}
    outcome = simulate(config, m.node("n", 2), job_pod("borrower", "b", 2, nodeName="n"), job_pod("owner", "a", 2))
    assert (outcome["placements"], outcome["evictions"]) == ({"default/owner": "n"}, ["default/borrower"])
    assert outcome["seconds"] == seconds


def test_a_victim_s_controller_replaces_it_and_budgets_hold():
    web = m.workload("Deployment", m.pod("web", 1), replicas=2)
    budget = m.manifest(
        "policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 1, "selector": web["spec"]["selector"]}
    )
    arriving(web["spec"]["template"], 0)
    urgent = [arriving(m.pod(f"urgent-{n}", 1, priority=10), 60 * n) for n in (1, 2)]
    outcome = simulate(m.node("n", 2), web, budget, *urgent, flags=["--timed"])
    (victim,) = outcome["evictions"]
    assert set(outcome["pending"]) == {f"{victim}-2", "default/urgent-2"}


def test_gang_timeouts_have_their_say():
    def gang(style):
        parameters = f"placeholderTimeoutInSeconds=300 gangSchedulingStyle={style}"
        return [m.node("n", 2), *(task(f"t{n}", "app", "w", 1, {"w": (3, 1)}, parameters) for n in range(3))]

    assert simulate(*gang("Soft"), flags=["--until", "1m"])["placements"] == {}
    assert len(simulate(*gang("Soft"))["placements"]) == 2
    hard = simulate(*gang("Hard"))
    assert (hard["placements"], len(hard["failed"]), len(hard["pending"])) == ({}, 3, 3)
    group = simulate(m.node("n", 2), pod_group(PLUGINS, "g", 3), *(group_member(f"p{n}", "g") for n in range(3)))
    assert "room for 2 of 3 pods" in group["pending"]["default/p0"]


def test_volumes_are_provisioned_and_devices_pass_from_pod_to_pod():
    nodes = [m.node("a", 1, zone="a"), m.node("b", 1, zone="b")]
    users = [m.pod(name, 1, volumes=storage.mounts("data")) for name in ("first", "second")]
    outcome = simulate(*nodes, storage.storage_class(), storage.claim("data"), *users)
    assert "PersistentVolume's node affinity" in outcome["pending"]["default/second"]
    assert not simulate(*nodes, storage.storage_class(mode="Immediate"), storage.claim("data"), *users)["pending"]
    gpus = [devices.device_class(), devices.device_slice("s", [devices.device("d")], nodeName="b")]
    claims = [devices.claim(name, devices.request("gpu", devices.ask())) for name in "xy"]
    pods = [m.pod(name, annotations={RUN: "50"}, resourceClaims=devices.using(name)) for name in "xy"]
    outcome = simulate(*nodes, *gpus, *claims, *pods)
    assert (outcome["placements"], outcome["seconds"]) == ({"default/x": "b", "default/y": "b"}, 100)


def test_policies_move_pods_but_not_protected_ones_and_not_for_ever():
    nodes, policy = [m.node("a"), m.node("b")], upstream(PodLifeTime={"maxPodLifeTimeSeconds": 60})
    web = m.workload("Deployment", m.pod("web"))
    cache = m.workload("Deployment", m.pod("cache", volumes=[{"name": "v", "emptyDir": {}}]))
    outcome = simulate(*nodes, policy, web, cache, flags=["--until", "50m"])
    assert outcome["evictions"][0] == "default/web-0"
    assert all(name.startswith("default/web") for name in outcome["evictions"])
    assert len(simulate(*nodes, policy, web)["evictions"]) < 10


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        ([], "holds no nodes and no pods"),
        ([m.node("n"), {"nodes": 3}], "standard input:3: expected a Kubernetes object"),
        ([m.pod("p", annotations={RUN: "soon"})], "'soon' is not a number"),
        ([m.node("n"), queues(a={"max": {"vcore": "lots"}})], "resources.max.vcore"),
        ([m.node("n"), queues(a={}), queues(b={})], "a second queue configuration"),
        ([m.node("n"), upstream(PodLifeTime={"maxPodLifeTimeSeconds": "long"})], "maxPodLifeTimeSeconds"),
    ],
)
def test_bad_input_is_refused(manifests, message):
    result = moorage("simulate", "-", stdin=text_of(manifests))
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_gpu_order_keeps_cpus_beside_gpus():
    gpu = openb.GPU
    cluster = [m.node("gpus", 8, resources={gpu: 2}), m.node("plain", 8), m.pod("etl", 7)]
    cluster += [m.pod(f"train-{n}", 4, resources={gpu: 1}) for n in range(2)]
    idle = {
        order: simulate(*cluster, flags=["--node-order", order])["resources"][gpu]["idle"]
        for order in ("fair", "binpacking", "gpu")
    }
    assert idle == {"fair": "2", "binpacking": "2", "gpu": "0"}


def test_the_gpu_order_on_alibaba_s_trace(corpus):
    outcome = as_json("simulate", "-", "--node-order", "gpu", stdin=openb.manifests())
    assert int(outcome["resources"][openb.GPU]["idle"]) <= 10
