"""The real stable-baselines3, unchanged, under `python -m tandem`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

KINDS = ["PPO", "A2C", "DQN", "SAC", "TD3"]


def agents(command, folder):
    program = Path(__file__).with_name("sb3_agents.py")
    output = subprocess.check_output(
        [sys.executable, "-m", "tandem", program, command, folder, *KINDS]
    )
    return json.loads(output)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("agents")


@pytest.fixture(scope="module")
def trained(folder):
    return agents("train", folder)


@pytest.fixture(scope="module")
def loaded(folder, trained):
    return agents("load", folder)


def test_ppo_learns_cartpole(trained):
    assert trained["framework"] == "tandem"
    assert trained["PPO"]["reward"] > 150  # Acting at random gets about 22.


@pytest.mark.parametrize("kind", KINDS)
def test_an_agent_trains_is_saved_and_goes_on(kind, trained, loaded):
    for fact in ("actions", "weights", "optimizer_steps"):
        assert loaded[kind][fact] == trained[kind][fact]
    assert 0 < trained[kind]["moved"] < 10
    assert 0 < loaded[kind]["moved"] < 10
