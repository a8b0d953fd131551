"""Times a PyTorch program, on whatever `torch` is. benchmarks/compare_python runs it.

    unchanged.py ppo | sac | actor_critic | compiled_actor_critic

It prints the milliseconds of one step: of the environment, with its share of the training, for
stable-baselines3's agents at their default settings.
"""

import sys
import time

import torch
from timing import Timer
from workloads import actor_critic


def agent(algorithm: str, environment: str, warm_up: int, steps: int) -> float:
    import stable_baselines3

    model = getattr(stable_baselines3, algorithm)("MlpPolicy", environment, seed=0)
    model.learn(warm_up)
    start = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return (time.perf_counter() - start) / steps * 1e3


def main() -> None:
    match sys.argv[1]:
        case "ppo":
            print(agent("PPO", "CartPole-v1", 2048, 4 * 2048))
        case "sac":
            print(agent("SAC", "Pendulum-v1", 200, 500))
        case name:
            step = actor_critic(lambda f: f, "cpu")
            print(Timer().median_ms(torch.compile(step) if "compiled" in name else step, 1))


if __name__ == "__main__":
    main()
