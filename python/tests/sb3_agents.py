"""A program on stable-baselines3, which runs on PyTorch and under `python -m tandem` alike.

Usage: sb3_agents.py train|load FOLDER KIND...

`train` saves an agent of each kind in FOLDER, and `load` opens them. Both print, as JSON, what
the agents do.
"""

import json
import sys

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

# The environment, the number of steps and the options.
RUNS = {
    "PPO": ("CartPole-v1", 12_288, {"n_steps": 1024}),
    "A2C": ("CartPole-v1", 300, {}),
    "DQN": ("CartPole-v1", 500, {"learning_starts": 100}),
    "SAC": ("Pendulum-v1", 150, {"learning_starts": 100, "buffer_size": 1000}),
    "TD3": ("Pendulum-v1", 150, {"learning_starts": 100, "buffer_size": 1000}),
}


def weights(agent):
    return np.concatenate([p.detach().numpy().ravel() for p in agent.policy.parameters()])


def describe(agent):
    size = agent.observation_space.shape[0]
    observations = np.random.default_rng(0).normal(size=(64, size)).astype(np.float32)
    states = agent.get_parameters()
    return {
        "actions": agent.predict(observations, deterministic=True)[0].tolist(),
        "weights": float(np.abs(weights(agent)).sum(dtype=np.float64)),
        "optimizer_steps": {
            name: [float(entry["step"]) for entry in state["state"].values()]
            for name, state in states.items()
            if name.endswith("optimizer")
        },
    }


def learn(agent, steps):
    """Returns how far the weights moved."""
    before = weights(agent)
    agent.learn(steps, reset_num_timesteps=False)
    return float(np.abs(weights(agent) - before).max())


def main(command, folder, *kinds):
    report = {"framework": torch.Tensor.__module__.partition(".")[0]}
    for kind in kinds:
        name, steps, options = RUNS[kind]
        environment, algorithm = Monitor(gymnasium.make(name)), getattr(stable_baselines3, kind)
        if command == "train":
            agent = algorithm("MlpPolicy", environment, seed=0, device="cpu", **options)
            moved = learn(agent, steps)
            agent.save(f"{folder}/{kind}")
            reward, _ = evaluate_policy(agent, environment, n_eval_episodes=5)
            report[kind] = {**describe(agent), "moved": moved, "reward": float(reward)}
        else:
            agent = algorithm.load(f"{folder}/{kind}", environment, device="cpu")
            report[kind] = {**describe(agent), "moved": learn(agent, 20)}
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
