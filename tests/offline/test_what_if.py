import pytest

from tests.support import manifests as m
from tests.support.offline import arriving, as_json, job_pod, moorage, queues, record_night, saved, simulate
from tests.support.policies import upstream


def runs_of(*arguments):
    return as_json("what-if", *arguments)["runs"]


@pytest.fixture
def one_at_a_time(tmp_path):
    """Four pods of 100 s each go through a queue of one CPU, on a node of four."""
    pods = (job_pod(f"p{n}", "a", 1, 100) for n in range(4))
    simulate(queues(a={"max": {"vcore": 1}}), m.node("n"), *pods, flags=["--record", tmp_path / "day"])
    return tmp_path / "day"


def test_other_queues_and_nodes(one_at_a_time, tmp_path):
    wider = saved(tmp_path / "wider.yaml", queues(a={"max": {"vcore": 2}}))
    tiny = saved(tmp_path / "tiny.yaml", m.node("tiny", "500m"))
    recorded, unchanged, widened, shrunk = (run["queues"]["root.a"] for run in runs_of(one_at_a_time, wider, tiny))
    assert recorded == unchanged
    assert recorded["wait_seconds"] == {"p50": 100, "p90": 300, "p99": 300, "max": 300}
    assert recorded["utilisation"] == widened["utilisation"] == {"cpu": 0.25}
    assert widened["wait_seconds"]["max"] == 100
    assert (shrunk["never_placed"], recorded["never_placed"]) == (4, 0)
    assert runs_of(one_at_a_time, tiny, "--add-nodes")[2]["total"]["never_placed"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_unchanged_run_repeats_a_simulated_night(tmp_path, seed):
    outcome = record_night(tmp_path / "night", seed)
    recorded, unchanged = runs_of(tmp_path / "night")
    assert recorded["total"]["evictions"] == len(outcome["evictions"]) > 1
    assert recorded["queues"] == unchanged["queues"]


def test_a_recorded_replacement_is_no_new_demand(tmp_path):
    web = m.workload("Deployment", m.pod("web", 4))
    arriving(web["spec"]["template"], 0)
    urgent = arriving(m.pod("urgent", 4, priority=10), 60)
    simulate(m.node("n"), web, urgent, flags=["--timed", "--record", tmp_path / "day"])
    recorded, _, roomy = (run["total"] for run in runs_of(tmp_path / "day", saved(tmp_path / "n.yaml", m.node("n", 8))))
    assert (recorded["pods"], recorded["evictions"], recorded["never_placed"]) == (3, 1, 1)
    assert (roomy["pods"], roomy["evictions"], roomy["never_placed"]) == (2, 0, 0)


def test_another_policy_and_node_order(tmp_path):
    cluster = [m.node("a"), m.node("b"), m.workload("Job", m.pod("small", 1), parallelism=2), m.pod("large", 4)]
    clock = m.pod("clock", "0", annotations={"sandbox.moorage.io/run-seconds": "1000"})
    simulate(*cluster, clock, flags=["--record", tmp_path / "day"])
    policy = saved(tmp_path / "policy.yaml", upstream(PodLifeTime={"maxPodLifeTimeSeconds": 60}))
    _, unchanged, moved, packed = (
        run["total"] for run in runs_of(tmp_path / "day", policy, "--node-order", "binpacking")
    )
    assert (unchanged["never_placed"], unchanged["evictions"], packed["never_placed"]) == (1, 0, 0)
    assert moved["evictions"] > 0


def test_the_report_is_whole_and_names_stay_text(one_at_a_time, tmp_path):
    variant = saved(tmp_path / "<img src=x>.yaml", queues(a={}))
    result = moorage("what-if", one_at_a_time, variant, "--html", tmp_path / "report.html")
    assert "NEVER PLACED" in result.stdout
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x&gt;.yaml" in page
    assert page.count("<polyline") == 6
    assert not any(each in page for each in ("<img", "<script", "http:", "https:"))


def test_a_file_that_changes_nothing_is_refused(one_at_a_time, tmp_path):
    result = moorage("what-if", one_at_a_time, saved(tmp_path / "pod.yaml", m.pod("p")))
    assert "holds no queue configuration, descheduler policy or nodes" in result.stderr
