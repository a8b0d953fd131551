"""stable-baselines3's agents open in Tandem when PyTorch saved them, and the other way round."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

KINDS = ["PPO", "A2C", "DQN", "SAC", "TD3"]
PROGRAM = Path(__file__).parents[3] / "python/tests/sb3_agents.py"


def agents(framework, command, folder):
    runner = ["-m", "tandem"] if framework == "tandem" else []
    output = subprocess.check_output([sys.executable, *runner, PROGRAM, command, folder, *KINDS])
    report = json.loads(output)
    assert report["framework"] == framework
    return report


@pytest.fixture(scope="module", params=[("torch", "tandem"), ("tandem", "torch")], ids="-".join)
def reports(request, tmp_path_factory):
    saver, loader = request.param
    folder = tmp_path_factory.mktemp("agents")
    return agents(saver, "train", folder), agents(loader, "load", folder)


@pytest.mark.parametrize("kind", KINDS)
def test_an_agent_acts_the_same_and_goes_on_training(kind, reports):
    saved, loaded = (report[kind] for report in reports)
    assert loaded["weights"] == saved["weights"]
    assert loaded["optimizer_steps"] == saved["optimizer_steps"]
    np.testing.assert_allclose(loaded["actions"], saved["actions"], rtol=0, atol=1e-5)
    assert 0 < loaded["moved"] < 10
