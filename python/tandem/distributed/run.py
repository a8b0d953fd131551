"""Runs a PyTorch program on several ranks of this host, with the flags of torchrun.

Under mpirun it runs one rank, so `mpirun --host ... tandemrun train.py` trains on several hosts.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from typing import NoReturn

import tandem
from tandem.distributed.distributed_c10d import _open_mpi

# mpirun would take a ":" or an "--mca" among the program's arguments for its own.
_ARGUMENTS = "TANDEM_RUN_ARGUMENTS"
_WITHOUT_EFFECT = """rdzv-backend rdzv-endpoint rdzv-id rdzv-conf local-addr monitor-interval role
    start-method"""


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("tandemrun", description=__doc__, allow_abbrev=False)

    def add(name: str, default: str | None, help: str) -> None:
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"])
        parser.add_argument(*spellings, default=default, help=help)

    add("nproc-per-node", "1", "a number, or one rank for each 'gpu', each 'cpu', or 'auto'")
    parser.add_argument("--nproc", dest="nproc_per_node", help="the same")
    add("max-restarts", "0", "how often to start a job again that has failed")
    add("nnodes", "1", "must be 1")
    add("node-rank", "0", "must be 0")
    add("master-addr", "127.0.0.1", "only sets MASTER_ADDR")
    add("master-port", "29500", "only sets MASTER_PORT")
    for name in _WITHOUT_EFFECT.split():
        add(name, None, "has no effect on one host")
    parser.add_argument("--standalone", action="store_true", help="has no effect on one host")
    parser.add_argument("-m", "--module", action="store_true", help="the program is a module")
    parser.add_argument("--no-python", "--no_python", action="store_true", help="or a command")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args(arguments)
    if given.nnodes not in ("1", "1:1") or given.node_rank != "0":
        parser.error("for several hosts, use: mpirun --host A:2,B:2 -n 4 tandemrun train.py")
    cores = len(os.sched_getaffinity(0))
    if (count := given.nproc_per_node) in ("auto", "cpu", "gpu"):
        gpus = tandem.cuda.device_count()
        count = str({"auto": gpus or cores, "cpu": cores, "gpu": gpus}[count])
    if not count.isdecimal() or int(count) < 1:
        parser.error(f"--nproc-per-node={given.nproc_per_node} gives no ranks")
    if not given.max_restarts.isdecimal():
        parser.error(f"--max-restarts must be a number, but is {given.max_restarts!r}")
    given.ranks, given.threads = int(count), max(cores // int(count), 1)
    return given


def _become_rank(given: argparse.Namespace) -> NoReturn:
    env = os.environ
    for name in ("RANK", "LOCAL_RANK"):
        env[name] = env[f"OMPI_COMM_WORLD_{name}"]
    env["WORLD_SIZE"] = env["OMPI_COMM_WORLD_SIZE"]
    env["LOCAL_WORLD_SIZE"] = env["OMPI_COMM_WORLD_LOCAL_SIZE"]
    env.update(ROLE_RANK=env["RANK"], ROLE_WORLD_SIZE=env["WORLD_SIZE"], TORCHELASTIC_RUN_ID="none")
    env.update(MASTER_ADDR=given.master_addr, MASTER_PORT=given.master_port)
    python = [sys.executable, "-u", "-m", "tandem", *["-m"] * given.module]
    command = [*([] if given.no_python else python), given.program, *given.arguments]
    os.execvp(command[0], command)


def main() -> None:
    """Takes the command line. It exits with status 0 only if every rank has."""
    passed = os.environ.pop(_ARGUMENTS, None)
    given = _parse(sys.argv[1:] if passed is None else json.loads(passed))
    if "OMPI_COMM_WORLD_RANK" in os.environ:
        _become_rank(given)
    try:
        command = [_open_mpi("mpirun"), "-n", str(given.ranks), "--allow-run-as-root"]
    except ImportError as error:
        sys.exit(f"tandemrun: {error}")
    command += [
        "--oversubscribe",
        "--bind-to",
        "none",
        sys.executable,
        "-m",
        "tandem.distributed.run",
    ]
    env = {
        "OMP_NUM_THREADS": str(given.threads),
        **os.environ,
        _ARGUMENTS: json.dumps(sys.argv[1:]),
    }
    env.update(GROUP_RANK="0", TORCHELASTIC_MAX_RESTARTS=given.max_restarts)
    stops = []

    def stop(number: int, frame: object) -> None:
        stops.append(number)
        job.send_signal(number)

    for restarts in range(int(given.max_restarts) + 1):
        job = subprocess.Popen(command, env=env | {"TORCHELASTIC_RESTART_COUNT": str(restarts)})
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        if (status := job.wait()) == 0 or stops:
            break
    sys.exit(128 + stops[0] if stops else status)


if __name__ == "__main__":
    main()
