"""Unmodified clients work on while their group loses its leader, twice.

Each program produces and consumes, and prints a line for each job that is done. When its input
ends, it checks that every job was done, and exits.
"""

import os
import select
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis

HERE = Path(__file__).parent
PYTHON = shlex.quote(sys.executable)
JOBS_PYTHON = shlex.quote(str(HERE.parents[2] / "target/venv-jobs/bin/python"))
PATIENCE_S = 60

# The program that counts jobs, and then its workers.
PROGRAMS = {
    "redis-py": [f"{PYTHON} through_redis_py.py"],
    "ioredis": ["node through_node.js ioredis"],
    "node-redis": ["node through_node.js node-redis"],
    "bullmq": ["node through_bullmq.js"],
    "celery": [
        f"{JOBS_PYTHON} through_celery.py",
        f"{JOBS_PYTHON} -m celery -A through_celery worker --pool solo --without-mingle",
    ],
}
CASES = [(name, mode) for name in PROGRAMS for mode in ["sentinel", "cluster"]]
CASES.remove(("celery", "cluster"))


class Group:
    """Three servers, and the processes that talk to them."""

    def __init__(self, mode: str, folder: Path, cleanup: ExitStack) -> None:
        self.mode, self.folder, self.cleanup = mode, folder, cleanup
        self.ports, self.peers, self.sentinels = ([self.reserve() for _ in "abc"] for _ in "abc")
        self.servers = [self.start_server(host) for host in range(3)]

    def reserve(self) -> int:
        reservation = self.cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return int(reservation.getsockname()[1])

    def start(self, command: str, output: int | None = None) -> "subprocess.Popen[bytes]":
        ports = self.sentinels if self.mode == "sentinel" else self.ports
        process = subprocess.Popen(
            shlex.split(command),
            cwd=HERE,
            env=os.environ | {"MODE": self.mode, "PORTS": ",".join(map(str, ports))},
            stdin=subprocess.PIPE,
            stdout=output,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def start_server(self, host: int) -> "subprocess.Popen[bytes]":
        home = self.folder / str(host)
        home.mkdir(exist_ok=True)
        peers = [f"127.0.0.1:{port}" for port in self.peers]
        discovery = {
            "sentinel": f"--sentinel-port {self.sentinels[host]}",
            "cluster": "--cluster-enabled yes",
        }
        return self.start(
            shlex.join([os.environ["RINGTIDE_BIN"], "--dir", str(home)])
            + f" --threads {host + 1} --port {self.ports[host]} {discovery[self.mode]}"
            + f" --peers {','.join(peers)} --peer-address {peers[host]}"
        )

    def leader(self) -> int:
        """Waits until a host leads both others."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            for host, port in enumerate(self.ports):
                with suppress(redis.RedisError), redis.from_url(f"redis://127.0.0.1:{port}") as it:
                    if it.info("replication")["connected_slaves"] == 2:
                        return host
            time.sleep(0.02)
        raise TimeoutError("no host leads")


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


def wait_for_jobs(program: "subprocess.Popen[bytes]") -> None:
    """Passes over the jobs that are done already, and waits for 20 more."""
    assert program.stdout
    output, count = program.stdout.fileno(), 0
    if select.select([output], [], [], 0)[0]:
        os.read(output, 1 << 20)
    while count < 20:
        assert select.select([output], [], [], PATIENCE_S)[0], "no job is done"
        lines = os.read(output, 1 << 20)
        assert lines, "the program has ended"
        count += lines.count(b"\n")


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_jobs_go_on_after_a_kill_and_a_handover(
    name: str, mode: str, tmp_path: Path, cleanup: ExitStack
) -> None:
    group = Group(mode, tmp_path, cleanup)
    group.leader()
    command, *workers = PROGRAMS[name]
    program = group.start(command, subprocess.PIPE)
    for worker in workers:
        group.start(worker)
    wait_for_jobs(program)
    for fault in [signal.SIGKILL, signal.SIGTERM]:
        leader = group.leader()
        group.servers[leader].send_signal(fault)
        group.servers[leader].wait(PATIENCE_S)
        wait_for_jobs(program)
        group.servers[leader] = group.start_server(leader)
    program.communicate(timeout=PATIENCE_S)
    assert program.returncode == 0
    assert [server.poll() for server in group.servers] == [None] * 3
