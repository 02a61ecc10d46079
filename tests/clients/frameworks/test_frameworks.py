"""Job frameworks, unmodified and each with its own worker processes."""

import os
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis

HERE = Path(__file__).parent
TARGET = HERE.parents[2] / "target"
PYTHON = shlex.quote(str(TARGET / "venv-jobs/bin/python"))
ARQ_PYTHON = shlex.quote(str(TARGET / "venv-arq/bin/python"))
RUBY = shlex.quote(str(TARGET / "sidekiq/bin/ruby"))
SIDEKIQ = shlex.quote(str(TARGET / "sidekiq/usr/bin/sidekiq"))

# The program that sends jobs and checks their results, and then the workers.
FRAMEWORKS = {
    "celery": [f"{PYTHON} with_celery.py", f"{PYTHON} -m celery -A with_celery worker -c 2"],
    "rq": [
        f"{PYTHON} with_rq.py",
        f"{PYTHON} -m rq.cli worker --with-scheduler --url redis://127.0.0.1:PORT",
    ],
    "dramatiq": [f"{PYTHON} with_dramatiq.py", f"{PYTHON} -m dramatiq with_dramatiq -p 1"],
    "arq": [f"{ARQ_PYTHON} with_arq.py", f"{ARQ_PYTHON} -m arq with_arq.Worker"],
    "huey": [f"{PYTHON} with_huey.py", f"{PYTHON} -m huey.bin.huey_consumer with_huey.huey -w 2"],
    "taskiq": [
        f"{PYTHON} with_taskiq.py",
        f"{PYTHON} -m taskiq worker with_taskiq:broker --workers 1",
        f"{PYTHON} -m taskiq scheduler with_taskiq:scheduler --update-interval 1",
    ],
    "channels_redis": [f"{PYTHON} with_channels.py"],
    "lock": [f"{PYTHON} with_lock.py"],
    "bullmq": ["node with_bullmq.js", "node with_bullmq.js worker"],
    "bee-queue": ["node with_bee_queue.js", "node with_bee_queue.js worker"],
    "sidekiq": [f"{RUBY} with_sidekiq.rb", f"{RUBY} {SIDEKIQ} -c 2 -r ./with_sidekiq.rb"],
}


class Stage:
    """A server of the test's own, and the processes that talk to it."""

    def __init__(self, folder: Path, threads: int, cleanup: ExitStack) -> None:
        # Bound but never listening, so that nobody else gets the port while the server is down.
        reservation = cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.port: int = reservation.getsockname()[1]
        self.folder, self.threads, self.cleanup = folder, threads, cleanup
        (folder / "data").mkdir()
        self.server = self.start_server()

    def start(self, command: str, output: int | None = None) -> "subprocess.Popen[str]":
        settings = {"RINGTIDE_PORT": str(self.port), "SCRATCH": str(self.folder)}
        process = subprocess.Popen(
            shlex.split(command.replace(":PORT", f":{self.port}")),
            cwd=HERE,
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=output,
            text=True,
            start_new_session=True,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(kill_with_children, process)
        return process

    def start_server(self) -> "subprocess.Popen[str]":
        program = os.environ["RINGTIDE_BIN"]
        flags = ["--threads", str(self.threads)]
        if Path(program).name == "redis-server":
            flags = ["--appendonly", "yes", "--appendfsync", "always", "--bind", "127.0.0.1"]
        flags += ["--port", str(self.port), "--dir", str(self.folder / "data")]
        server = self.start(shlex.join([program, *flags]))
        while True:
            assert server.poll() is None, "the server did not start"
            with suppress(redis.ConnectionError), redis.Redis("127.0.0.1", self.port) as client:
                client.dbsize()
                return server
            time.sleep(0.02)

    def run(self, command: str, given: str = "") -> None:
        process = self.start(command)
        process.communicate(given, timeout=120)
        assert process.returncode == 0
        assert self.server.poll() is None, "the server died"


def kill_with_children(process: "subprocess.Popen[str]") -> None:
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(params=[1, 3], ids=["1-thread", "3-threads"])
def stage(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Stage]:
    with ExitStack() as cleanup:
        yield Stage(tmp_path, request.param, cleanup)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_it_gives_results_and_delays_and_retries(stage: Stage, name: str) -> None:
    program, *workers = FRAMEWORKS[name]
    for worker in workers:
        stage.start(worker)
    stage.run(f"{program} work")


@pytest.mark.parametrize("name", ["celery", "bullmq"])
def test_no_accepted_job_is_lost_when_the_server_is_killed(stage: Stage, name: str) -> None:
    program, worker = FRAMEWORKS[name]
    # Celery takes a job off its list before it notes that it has it. A connection that is cut in
    # between loses the job on any server, so its worker starts only after the kill.
    if name == "bullmq":
        stage.start(worker)
        stage.run(f"{program} work")
    producer = stage.start(f"{program} offer", subprocess.PIPE)
    assert producer.stdout
    accepted = [producer.stdout.readline() for _ in range(150)]
    assert all(accepted)
    stage.server.kill()
    stage.server.wait()
    kill_with_children(producer)
    accepted += [line for line in producer.stdout if line.endswith("\n")]
    stage.server = stage.start_server()
    if name == "celery":
        stage.start(worker)
    stage.run(f"{program} collect", "".join(accepted))
