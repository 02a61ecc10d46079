"""The subscribers that the manual prints, run as they stand through a kill and a restart."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
import redis

CLIENT: Any = redis.Redis
HERE = Path(__file__).parent
PYTHON = [sys.executable, "-u", "-c"]
NODE = ["node", "--input-type=module", "--eval"]


@pytest.fixture
def own_port() -> Iterator[int]:
    """A port that no other test is given while the server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[Any]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(folder: Path, *flags: str) -> Iterator[Any]:
    """Runs a server on the data in `folder` until it is killed, and gives a client of it."""
    path = str(folder / "socket")
    command = [os.environ["RINGTIDE_BIN"], "--dir", str(folder), "--threads", "2"]
    with (
        running([*command, "--unixsocket", path, *flags]) as server,
        CLIENT(unix_socket_path=path) as client,
    ):
        while True:
            assert server.poll() is None
            try:
                client.dbsize()
                break
            except redis.ConnectionError:
                time.sleep(0.05)
        yield client


@contextmanager
def recipe(page: str, heading: str, interpreter: list[str], port: int) -> Iterator[Iterator[str]]:
    """Runs the first block of code under `heading`, and gives the lines that it prints."""
    section = HERE.parents[1].joinpath("docs", page).read_text().split(f"# {heading}\n")[1]
    code = section.split("```")[1].split("\n", 1)[1]
    env = {**os.environ, "REDIS_URL": f"redis://127.0.0.1:{port}"}
    with running([*interpreter, code], cwd=HERE, env=env, stdout=subprocess.PIPE) as program:
        yield (line.decode().strip() for line in program.stdout)


@pytest.mark.parametrize(
    ("library", "interpreter"), [("redis-py", PYTHON), ("ioredis", NODE), ("node-redis", NODE)]
)
def test_a_stream_is_followed_through_a_kill_and_a_restart(
    library: str, interpreter: list[str], own_port: int, tmp_path: Path
) -> None:
    def add(client: Any, number: int, **options: Any) -> None:
        client.xadd("trades:ACME", {"px": number}, id=f"{number}-0", **options)

    with recipe("subscribing.md", library, interpreter, own_port) as lines:
        with serving(tmp_path, "--port", str(own_port)) as client:
            add(client, 1)
            assert next(lines) == "1-0 px 1"
            assert client.client_kill_filter(skipme=True) == 1
            add(client, 2)
            assert next(lines) == "2-0 px 2"
        # The subscriber cannot reach this one, so it falls behind a trim.
        with serving(tmp_path, "--port", "0") as client:
            add(client, 3)
            add(client, 4, maxlen=1, approximate=False)
        with serving(tmp_path, "--port", str(own_port)) as client:
            assert [next(lines), next(lines)] == ["gap after 2-0", "4-0 px 4"]
            add(client, 5)
            assert next(lines) == "5-0 px 5"


def test_conflation_outlasts_a_kill_and_a_restart(own_port: int, tmp_path: Path) -> None:
    with recipe("conflation.md", "After a lost connection", PYTHON, own_port) as lines:
        for _ in range(2):
            with serving(tmp_path, "--port", str(own_port)) as client:
                for price in ["1", "2"]:
                    while not client.publish("quotes.ACME", price):
                        time.sleep(0.05)
                    assert next(lines) == f"quotes.ACME {price}"
                    [report] = client.client_list("pubsub")
                    assert report["conflate"] == "1"
                    client.client_kill_filter(_type="pubsub")
