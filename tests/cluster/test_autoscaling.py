"""Planning for a cluster that can grow. `scripts/autoscaling.py` tries it on Ray's own autoscalers."""

import inspect
import json
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from itertools import combinations, count
from pathlib import Path
from time import time
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gptnt_ray.cluster import ray_internals
from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, NodeType, Size
from gptnt_ray.cluster.serving.loading import Games
from gptnt_ray.cluster.serving.packing import place
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.cluster.serving.waves import Gpus, plan_waves
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.results.gpu_time import GpuUse
from tests.support.shared import ROOT

SIZES = {"big": Size(32, 8), "small": Size(4, 1), "cpu": Size(2), "wide": Size(16), "screen": Size(4, 0, 2)}
HEAD = Node("head", "", Size(2))


def autoscaler(max_workers=10, min_workers=0, **limits):
    return Autoscaler([NodeType(name, SIZES[name], min_workers, most) for name, most in limits.items()], max_workers)


def node(name, number=0):
    return Node(f"{name}-{number}", "", SIZES[name], name)


def types(nodes):
    return Counter(each.type for each in nodes)


def config(head="head", max_workers=3, **node_types):
    return {"head_node_type": head, "max_workers": max_workers, "available_node_types": node_types}


def test_a_config_gives_the_types_that_can_be_started():
    found = Autoscaler.from_config(
        config(
            head={"resources": {"CPU": 8}},
            gpu={"resources": {"CPU": 4, "GPU": 2, "memory": 1}, "max_workers": 2**31},
            screen={"resources": {"ktane": 2}, "min_workers": 1, "max_workers": 2},
            off={"resources": {"GPU": 8}, "max_workers": 0},
        )
    )
    assert str(found) == "3 x gpu (4 CPU, 2 GPU), 2 x screen (2 ktane), with max_workers 3"
    assert [*map(found.type_of, [Size(4, 2), Size(16, 0, 2), Size(8, 2), Size(8)])] == ["gpu", "screen", None, None]


def test_workers_over_ssh_are_expected_and_cannot_be_asked_for():
    found = Autoscaler.from_config(config("any", any={"resources": {}, "min_workers": 2, "max_workers": 3}))
    assert (found.types, found.unsized_workers) == ([], 2)


def test_a_type_of_no_stated_size_is_named_when_gpus_are_lacking():
    found = Autoscaler.from_config(config(head={"resources": {}}, gpu={"resources": {}, "max_workers": 2}))
    with pytest.raises(InputError, match=r"one node\. The node type gpu is not counted, since .* CPUs\.$"):
        list(plan_waves([frozenset("a")], Gpus.at_most({"a": Serving(model="m")}, [HEAD], found)))


def test_the_example_for_aws_starts_with_no_workers():
    example = yaml.safe_load((ROOT / "examples/clusters/aws.yaml").read_text())
    assert {each.get("min_workers", 0) for each in example["available_node_types"].values()} == {0}


@pytest.mark.parametrize(("max_workers", "waves"), [(3, 1), (2, 3)])
def test_waves_are_planned_for_what_max_workers_allows(max_workers, waves):
    servings = {name: Serving(model="m", gpus=8) for name in "abc"}
    gpus = Gpus.at_most(servings, [HEAD], autoscaler(max_workers, small=5, big=3))
    assert len(list(plan_waves({frozenset(pair) for pair in combinations("abc", 2)}, gpus))) == waves


@pytest.mark.parametrize("serving", [{"gpus": 16}, {"gpus": 8, "replicas": 3}, {"gpus": 0.6, "replicas": 17}])
def test_what_could_never_fit_is_refused_with_the_limits(serving):
    gpus = Gpus.at_most({"a": Serving(model="m", **serving)}, [node("big")], autoscaler(big=2))
    with pytest.raises(InputError, match=r"can start at most 2 x big \(32 CPU, 8 GPU\), with max_workers 10"):
        list(plan_waves([frozenset("a")], gpus))


@pytest.mark.parametrize(("always", "gpus"), [("cpu", 8), ("small", 9), ("big", 16)])
def test_workers_that_are_always_there_count_against_max_workers(always, gpus):
    limits = Autoscaler([NodeType(name, SIZES[name], name == always, 2) for name in ("cpu", "small", "big")], 2)
    assert sum(each.size.gpus for each in limits.fully_grown([HEAD, node(always)], replicas=20)) == gpus


def test_replicas_leave_a_worker_for_the_real_game():
    limits, servings = autoscaler(2, big=2, screen=1), {"a": Serving(model="m", gpus=8, replicas=2)}
    assert not Gpus.at_most(servings, [], limits.for_the_real_game([HEAD])).fit("a")
    assert Gpus.at_most(servings, [], limits.for_the_real_game([Node("head", "", Size(2, 0, 1))])).fit("a")


@pytest.mark.parametrize(
    ("sizes", "max_workers", "asked"),
    [
        ([1], 2, {"small": 1}),
        ([0.5] * 4, 2, {"small": 2}),
        ([0.6] * 3, 3, {"small": 3}),
        ([1] * 3, 2, {"big": 1}),
        ([8, 1], 2, {"big": 1, "small": 1}),
        ([0], 2, {}),
    ],
)
def test_replicas_ask_for_small_nodes_unless_that_takes_too_many(sizes, max_workers, asked):
    places, more = place(dict(enumerate(sizes)), [], [], autoscaler(max_workers, big=2, small=4))
    assert (places, types(more)) == ({}, asked)


def test_the_first_node_gets_a_replica_of_each_model():
    wanted = {"a0": 4, "b0": 2, "a1": 4, "b1": 2}
    places, more = place(wanted, [node("big")], [], autoscaler(big=2))
    assert (places.keys(), types(more)) == ({"a0", "b0", "b1"}, {"big": 1})


def test_a_small_replica_leaves_the_only_large_node_to_a_large_one():
    places, more = place({"a": 1, "b": 8}, [node("big")], [], autoscaler(big=1, small=1))
    assert ({key: each.node_id for key, each in places.items()}, types(more)) == ({"b": "big-0"}, {"small": 1})


def test_idle_small_workers_are_left_if_using_them_would_shut_out_a_large_one():
    places, more = place({"a": 1, "b": 1, "c": 8}, [node("small"), node("small", 1)], [], autoscaler(2, big=2, small=2))
    assert (places, types(more)) == ({}, {"big": 2})


def manager_of(limits, there, **servings):
    nodes = Nodes(print)
    nodes.autoscaler, nodes.kept, nodes.checked = limits, set(), {each.id: each for each in there}
    models = {name: ServedModel(Serving(model="m", **each), name, {}) for name, each in servings.items()}
    return ReplicaManager(models, nodes, print)


def adjusted(manager, *pairings):
    return types(manager.adjust(Games(dict.fromkeys(map(frozenset, pairings), 9))))


def test_a_type_that_the_cloud_lacks_stops_only_the_models_that_need_it():
    manager = manager_of(limits := autoscaler(1, big=1, small=1), [HEAD], a={"gpus": 8}, b={"gpus": 1})
    assert adjusted(manager, "a", "b") == {"big": 1}
    manager.nodes.autoscaler = others = limits.without_more([node("big")], [HEAD])
    assert [manager.gains_from(others, [frozenset(name)]) for name in "ab"] == [False, True]
    manager.give_up({frozenset("a"), frozenset("b")}, "no big node came")
    assert (manager.failures, adjusted(manager, "b")) == ({"a": "no big node came"}, {"small": 1})


@pytest.fixture
def supervisors(monkeypatch):
    """Stand-ins that do nothing by themselves, by model."""
    found = {}

    def supervisor(name, placement, manager):
        task = SimpleNamespace(done=lambda: False)
        found[name] = SimpleNamespace(failure=None, placement=placement, replica=None, task=task)
        found[name].stop = lambda: setattr(found[name], "replica", None)
        return found[name]

    monkeypatch.setattr("gptnt_ray.cluster.serving.replicas.ReplicaSupervisor", supervisor)
    return found


def test_a_model_is_not_stopped_while_a_replica_of_it_has_yet_to_be_tried(supervisors):
    manager = manager_of(autoscaler(small=2), [node("small")], a={"replicas": 2})
    for failures in ([], [], ["a"]):
        adjusted(manager, "a")
        assert list(manager.failures) == failures
        supervisors["a"].failure, supervisors["a"].placement = "other work holds them", None


def test_when_no_more_nodes_come_a_model_plays_on_with_the_replicas_that_it_has(supervisors):
    manager = manager_of(autoscaler(small=3), [node("small")], a={"replicas": 2}, b={})
    assert adjusted(manager, "a", "b") == {"small": 2}
    manager.nodes.autoscaler, first = Autoscaler(), supervisors["a"]
    first.replica = "up"
    manager.give_up({frozenset("a"), frozenset("b")}, "no node came")
    assert adjusted(manager, "a", "b") == {}
    assert (manager.failures, first.replica, list(supervisors)) == ({}, "up", ["a"])
    assert [manager.is_due(frozenset(name)) for name in "ab"] == [True, False]


def test_each_gpu_of_the_nodes_that_are_held_is_counted_once(supervisors):
    sizes = {"a": {"gpus": 2}, "b": {"gpus": 0.5}, "c": {"gpus": 0.25}, "d": {"gpus": 1}}
    manager = manager_of(autoscaler(big=2, small=1), [node("big"), node("big", 1)], **sizes)
    adjusted(manager, *"abcd")
    for name in "abd":
        supervisors[name].replica = "up"
    adjusted(manager, *"abc")
    assert manager.gpu_use(busy={("a", 0)}) == GpuUse(playing=2, loading=1.25, waiting=0.5, empty=4.25)
    manager.nodes.kept = {"big-0", "big-1"}
    assert manager.gpu_use(busy=()) == GpuUse(loading=1.25, waiting=2.5, empty=12.25)


def test_a_model_waits_for_an_earlier_wave_however_long_but_not_for_a_lost_node(supervisors, monkeypatch):
    clock = count(step=100)
    monkeypatch.setattr("gptnt_ray.cluster.serving.replicas.monotonic", lambda: next(clock))
    manager = manager_of(Autoscaler(), [node("small")], a={}, b={})
    for _ in range(6):
        adjusted(manager, "a", "b")
    assert (list(supervisors), manager.failures) == (["a"], {})
    manager.nodes.checked, supervisors["a"].placement = {}, None
    for _ in range(6):
        adjusted(manager, "a", "b")
    assert list(manager.failures) == ["a"]
    assert manager.failures["a"].startswith("a needs 1 GPUs at once (a: 1 x 1), and 0 are available")


@given(st.lists(st.sampled_from([0.3, 0.6, 1, 2, 3, 8]), min_size=1, max_size=9), st.integers(1, 4), st.randoms())
def test_a_wave_that_fits_is_placed_whole_in_whatever_order_nodes_come(sizes, max_workers, random):
    limits, servings = autoscaler(max_workers, big=2, small=3), {}
    for name, gpus in enumerate(sizes):
        if Gpus.at_most(more := servings | {str(name): Serving(model="m", gpus=gpus)}, [], limits).fit(more):
            servings = more
    wanted, placed, numbers = {name: each.gpus for name, each in servings.items()}, [], count()
    idle = random.sample(["big"] * 2 + ["small"] * 3, random.randint(0, max_workers))
    nodes = [node(name, next(numbers)) for name in idle]
    while True:
        places, more = place(wanted, nodes, placed, limits)
        placed, wanted = [*placed, *places.values()], {key: gpus for key, gpus in wanted.items() if key not in places}
        in_use = {each.node_id for each in placed}
        if not more:
            break
        if len(nodes) == max_workers:  # until the autoscaler has ended the idle ones
            nodes = [each for each in nodes if each.id in in_use]
        nodes.append(node(random.choice(more).type, next(numbers)))
    assert wanted == {}
    assert len(nodes) <= max_workers
    assert idle or len(nodes) == len(in_use)


@pytest.mark.parametrize(
    ("there", "rooms", "kept", "asked"),
    [
        ([], Size(1), [], {"cpu": 1}),
        ([], Size(10), [], {"wide": 1}),
        ([], Size(100), [], {"wide": 1, "screen": 2, "cpu": 1}),
        ([HEAD], Size(2), ["head"], {}),
        ([HEAD], Size(1, 0, 3), ["head"], {"screen": 2}),
        ([HEAD, node("big")], Size(2), ["head"], {}),
        ([node("cpu", 1), node("cpu", 0)], Size(2), ["cpu-1"], {}),
        ([node("big")], Size(1), ["big-0"], {"cpu": 1}),
        ([node("big"), node("cpu")], Size(1), ["cpu-0"], {}),
    ],
)
def test_rooms_keep_and_ask_for_what_they_need_and_no_gpus(there, rooms, kept, asked):
    choice = autoscaler(4, big=2, cpu=2, wide=1, screen=2).choose(there, [], [], rooms)
    assert (sorted(choice.kept), types(choice.wanted)) == (kept, asked)


def test_rooms_use_the_cpus_of_replicas_nodes():
    limits = autoscaler(big=2, cpu=2)
    assert limits.choose([node("big"), node("cpu")], ["big-0"], [], Size(8)) == ({"big-0"}, [])
    assert types(limits.choose([], [], limits.spare([], 1)[:1], Size(8)).wanted) == {"big": 1}


def test_rooms_take_one_gpu_node_only_if_there_is_nothing_else():
    assert types(autoscaler(big=2, small=2).choose([], [], [], Size(4)).wanted) == {"small": 1}
    assert autoscaler(big=2).choose([HEAD], [], [], Size(8)).wanted == []


def test_rooms_give_up_a_worker_that_replicas_need():
    limits = autoscaler(1, big=1, cpu=1)
    _, more = place({"a": 8}, [node("cpu")], [], limits)
    choice = limits.choose([node("cpu")], [], more, Size(1))
    assert (choice.kept, types(choice.wanted)) == (set(), {"big": 1})


def test_nodes_that_never_go_away_are_used():
    nodes = [node("big", 0), node("big", 1)]
    assert autoscaler(min_workers=1, big=2).choose([HEAD, *nodes], [], [], Size(1)) == ({"head", "big-0"}, [])


def test_the_config_is_read_from_this_clusters_autoscaler_without_its_secrets(ray_instance, project):
    import ray

    assert ray_internals.HEAD_RESOURCE in ray.nodes()[0]["Resources"]
    assert ray_internals.autoscaling_config() is None
    wanted = config(gpu={"resources": {"GPU": 1}})
    whole = config(gpu={"resources": {"GPU": 1}, "node_config": {"key": "secret"}}) | {"provider": {"key": "secret"}}
    (project / "cluster.yaml").write_text(json.dumps(whole))
    for session, found in (("session_other", None), (ray.get_runtime_context().get_session_name(), wanted)):
        flags = [f"--logs-dir=/ray/{session}/logs", "--autoscaling-config=cluster.yaml"]
        with subprocess.Popen([sys.executable, "-c", "print(); input()", *flags], stdin=-1, stdout=-1, bufsize=0) as it:
            it.stdout.readline()
            assert ray_internals.autoscaling_config() == found
            it.stdin.write(b"\n")


def test_ray_starts_its_autoscaler_with_the_flags_that_we_look_for(ray_instance, monkeypatch):
    from ray._private import services

    monkeypatch.setattr(services, "start_ray_process", lambda command, *_, **__: command)
    for is_v2 in (False, True):
        command = services.start_monitor("head:1", "LOGS", autoscaling_config="FILE", autoscaler_v2=is_v2)
        assert {"--logs-dir=LOGS", "--autoscaling-config=FILE"} <= set(command)


@pytest.mark.parametrize("is_scaled", [True, False])
def test_the_config_is_read_from_a_raycluster(ray_instance, project, monkeypatch, is_scaled):
    from ray.autoscaler._private.kuberay import node_provider

    def group(**limits):
        return {"rayStartParams": {}, "template": {"spec": {"containers": [{"resources": {"limits": limits}}]}}}

    workers = {"groupName": "gpu", "minReplicas": 0, "maxReplicas": 2, **group(cpu="4", **{"nvidia.com/gpu": "2"})}
    spec = {"enableInTreeAutoscaling": is_scaled, "headGroupSpec": group(cpu="1"), "workerGroupSpecs": [workers]}
    clusters = {"lab rayclusters/mine": {"metadata": {"name": "mine", "namespace": "lab"}, "spec": spec}}
    (project / "namespace").write_text("lab")
    monkeypatch.setenv("RAY_CLUSTER_NAME", "mine")
    monkeypatch.setattr(node_provider, "IN_CLUSTER_TOKEN_PATH", str(project / "token"))
    client = node_provider.KubernetesHttpApiClient
    monkeypatch.setattr(client, "get", lambda self, path: clusters[f"{self._namespace} {path}"])
    found = ray_internals.autoscaling_config()
    expected = "2 x gpu (4 CPU, 2 GPU), with max_workers 2" if is_scaled else None
    assert (found and str(Autoscaler.from_config(found))) == expected


def test_both_autoscalers_reasons_are_read(ray_instance):
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray._private.worker import global_worker
    from ray.autoscaler._private.autoscaler import AutoscalerSummary
    from ray.autoscaler._private.node_provider_availability_tracker import NodeProviderAvailabilityTracker
    from ray.autoscaler.node_launch_exception import NodeLaunchException
    from ray.autoscaler.v2.instance_manager.node_provider import NodeProviderAdapter
    from ray.core.generated.autoscaler_pb2 import AutoscalingState, FailedInstanceRequest
    from ray.experimental import internal_kv

    assert ray_internals.launch_failures() == {}
    failed = FailedInstanceRequest(ray_node_type_name="gpu", count=1, reason="Over quota")
    state = AutoscalingState(autoscaler_state_version=1, failed_instance_requests=[failed])
    internal_kv.internal_kv_get_gcs_client().report_autoscaling_state(state.SerializeToString())
    assert ray_internals.launch_failures() == {"gpu": "Over quota"}
    line = "Failed to launch {} nodes of type {}: {}"
    assert line in inspect.getsource(NodeProviderAdapter)
    log = Path(global_worker.node.get_logs_dir_path(), "monitor.log")
    log.write_text("".join(line.format(1, "gpu", f"{why}\n") for why in ("An old fault", "No capacity")))
    assert ray_internals.launch_failures() == {"gpu": "No capacity"}

    tracker = NodeProviderAvailabilityTracker()
    tracker.update_node_availability("gpu", time(), NodeLaunchException("Capacity", "The zone is full", None))
    summary = AutoscalerSummary({}, None, [], {}, [("10.0.0.2", "cpu")], tracker.summary())
    internal_kv._internal_kv_put(DEBUG_AUTOSCALING_STATUS, json.dumps({"autoscaler_report": asdict(summary)}))
    reasons = ray_internals.launch_failures()
    internal_kv._internal_kv_del(DEBUG_AUTOSCALING_STATUS)
    assert reasons == {"gpu": "Capacity: The zone is full", "cpu": "it was started, and did not join"}
