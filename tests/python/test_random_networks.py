import functools
import os

import numpy as np
import planted_faults
import pytest
import random_networks
from random_layers import LAYERS
from random_patterns import PATTERNS

import offramp

QUICK = 150
COUNT = int(os.environ.get("OFFRAMP_RANDOM_NETWORKS", QUICK))

make_case = functools.lru_cache(QUICK)(random_networks.make_case)


def test_the_networks_have_every_layer_and_reach_every_rewrite():
    cases = [make_case(seed) for seed in range(QUICK)]
    assert {name for case in cases for name in case.layers} == {layer.__name__ for layer in LAYERS + PATTERNS}

    steps = set()
    for case in cases:
        session = offramp.Session(case.model.SerializeToString(), threads=1)
        session.run(case.feeds[0])
        spelled = {node.op_type for node in case.model.graph.node}.isdisjoint(
            {"Attention", "LayerNormalization", "RMSNormalization", "InstanceNormalization"}
        )
        steps |= {f"{node['op']} {node['kernel']}" for node in session.explain()["nodes"] if spelled}
    for word in ("attention", "layer_norm", "winograd", "depthwise"):
        assert any(word in step for step in steps), word


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_network_agrees_with_onnx_runtime(seed):
    error, place = random_networks.check(make_case(seed), seed)
    assert error <= random_networks.TOLERANCE, place


def test_one_wrong_element_among_many_is_an_error():
    want = np.ones(100_000, np.float32)
    for wrong in (1.001, np.nan):
        got = want.copy()
        got[-1] = wrong
        assert random_networks.error(got, want) > random_networks.TOLERANCE


@pytest.mark.parametrize("seed", range(COUNT // 10))
def test_a_random_network_survives_two_unreliable_delegates(faulty, tmp_path, seed):
    random = np.random.default_rng(seed)
    ops = ["add", "mul", "sub", "conv", "matmul", "relu", "sigmoid", "reshape", "transpose", "concat", "reduce_mean"]

    def spec(driver):
        refused, breaking = ("+".join(random.choice(ops, count, replace=False)) for count in (2, 1 + seed % 2))
        layout, dtypes = random.integers(2), random.choice(["float32+int32", "float32+int64+bool"])
        return driver.spec(f"without={refused},breaks={breaking},channels_first={layout},dtypes={dtypes}")

    other = faulty.copy(tmp_path, "other")
    delegates = [spec(faulty), spec(other)]
    case = make_case(seed)
    expected = random_networks.expected_outputs(case)
    faulty.set(fail=f"run:{random.integers(1, 8)}")
    for _ in ("compiled", "cached"):
        session = offramp.Session(case.model.SerializeToString(), 1, delegates=delegates, cache_dir=tmp_path / "cache")
        error, place = random_networks.compare(case, session, expected)
        assert error <= random_networks.TOLERANCE, (place, delegates)
        assert all((node["device"] == "cpu") == bool(node["reason"]) for node in session.explain()["nodes"])
    assert other.report().complaints == []


def test_a_planted_fault_is_named(cli, find_driver):
    assert planted_faults.misses(8, find_driver("faulty").path, cli.path) == []
