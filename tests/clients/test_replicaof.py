"""The cut-over of docs/moving-from-redis.md, under load, from each server in $RINGTIDE_PEERS."""

import contextlib
import os
import random
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from test_dump_exchange import Server
from test_tls import certify

# Redis does not pass these on to its replicas, or they are not about the data.
UNSHARED = (b"seen-time", b"active-time", b"radix-tree-keys", b"radix-tree-nodes")
SCRIPT = "redis.call('incr', 'runs') return redis.call('spop', 'set')"
# A word in braces is drawn anew for each use. What one of the peers lacks only fails there.
COMMANDS = """
SET string{k} {n} PX {ms}; SET string{k} {n} NX EX 1000; APPEND string{k} 1; INCRBYFLOAT string{k} 1
GETEX string{k} PERSIST; GETDEL string{k}; MSETEX 2 string0 1 string1 2 PX {ms}; EXPIRE list{k} 99
RPUSH list{k} {n} {n}; LMOVE list{k} list{k} LEFT RIGHT; LMPOP 1 list{k} LEFT; COPY list{k} copy
SORT list{k} STORE sorted; RENAME sorted list{k}; PEXPIRE list{k} {ms}; SADD set {n} {n}; SPOP set 2
ZADD zset {n} m{k}; ZINCRBY zset 0.1 m{k}; ZMPOP 1 zset MIN; ZUNIONSTORE union 2 zset set
HSET hash f{k} {n}; HPEXPIRE hash {ms} FIELDS 1 f{k}; HINCRBY hash f{k} 1; HGETDEL hash FIELDS 1 f0
HSETEX hash EX 999 FIELDS 1 f{k} 1; HINCRBYFLOAT hash f{k} 0.5; HGETEX hash PERSIST FIELDS 1 f{k}
XADD stream MAXLEN ~ 300 LIMIT 200 * f {n}; XADD stream * f {n}; XADD stream IDMP p m{k} * f v
XREADGROUP GROUP g c{k} COUNT 2 STREAMS stream >; XAUTOCLAIM stream g c{k} 0 0 COUNT 3
XREADGROUP GROUP g c0 COUNT 1 NOACK STREAMS stream >; XTRIM stream MAXLEN ~ 200
XREADGROUP GROUP g c{k} CLAIM 0 COUNT 2 STREAMS stream >; XADD long * f {n}
"""


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def answers(client: redis.Redis) -> bool:
    with contextlib.suppress(redis.ConnectionError):
        return bool(client.ping())
    return False


@contextlib.contextmanager
def running(command: list[Any], home: Path, client: redis.Redis) -> Iterator[None]:
    with subprocess.Popen(command, cwd=home) as process:
        try:
            wait_until(lambda: process.poll() is not None or answers(client))
            assert process.poll() is None
            yield
        finally:
            process.kill()


def unix_client(path: Path, password: str | None = None) -> redis.Redis:
    never = Retry(NoBackoff(), 0)
    return redis.Redis(unix_socket_path=str(path), password=password, protocol=2, retry=never)


def write(client: redis.Redis, stop: threading.Event, acknowledged: list[int]) -> None:
    draw = random.Random(1)
    lines = [line for row in COMMANDS.strip().splitlines() for line in row.split(";")]
    client.response_callbacks.clear()
    while not stop.is_set():
        pipeline: Any = client.pipeline(transaction=False)
        for line in draw.choices(lines, k=30):
            numbers = {"k": draw.randrange(4), "n": draw.randrange(99), "ms": draw.randint(1, 40)}
            pipeline.execute_command(*line.format(**numbers).split())
        pipeline.eval(SCRIPT, 0).execute(raise_on_error=False)
        number = len(acknowledged)
        transaction: Any = client.pipeline()
        transaction.rpush("ledger", number).incr("count").publish("news", number).execute()
        acknowledged.append(number)


def comparable(value: Any, like: Any) -> Any:
    """The fields of XINFO STREAM FULL that the master has too, and shares with its replicas."""
    if not isinstance(like, list) or not isinstance(value, list):
        return value
    if like[:1] in ([b"length"], [b"name"]):
        ours, theirs = (dict(zip(it[::2], it[1::2], strict=True)) for it in (value, like))
        return {k: comparable(ours[k], theirs[k]) for k in theirs if k not in UNSHARED}
    assert len(value) == len(like)
    return [comparable(*pair) for pair in zip(value, like, strict=True)]


def assert_same_keys(ours: Server, theirs: Server) -> None:
    assert sorted(ours.call("KEYS", "*")) == sorted(theirs.call("KEYS", "*"))
    for key in theirs.call("KEYS", "*"):
        assert ours.call("PEXPIRETIME", key) == theirs.call("PEXPIRETIME", key), key
        if theirs.call("TYPE", key) == b"stream":
            found, wanted = (
                it.call("XINFO", "STREAM", key, "FULL", "COUNT", 0) for it in (ours, theirs)
            )
            assert comparable(found, wanted) == comparable(wanted, wanted), key
        else:
            assert ours.contents(key) == theirs.contents(key), key


@pytest.fixture
def master_port() -> Iterator[int]:
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@pytest.mark.parametrize(
    ("peer", "diskless", "tls"),
    [("redis", "yes", True), ("redis", "no", False), ("valkey", "yes", False)],
)
def test_a_cut_over_under_load_loses_nothing(
    tmp_path: Path, master_port: int, peer: str, diskless: str, tls: bool
) -> None:
    their_flags = (
        f"--bind 127.0.0.1 --unixsocket theirs --requirepass secret --dbfilename theirs.rdb"
        f" --repl-diskless-sync {diskless} --repl-diskless-sync-delay 0 --repl-backlog-size 64mb"
    )
    our_flags = "--port 0 --unixsocket ours --busy-poll-us 0 --masterauth secret"
    if tls:
        certify(tmp_path, "ca")
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        certify(tmp_path, "host", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        files = " --tls-cert-file host.crt --tls-key-file host.key --tls-ca-cert-file ca.crt"
        their_flags += f" --port 0 --tls-port {master_port}{files}"
        our_flags += f" --tls-replication yes{files}"
    else:
        their_flags += f" --port {master_port}"
    program = Path(os.environ["RINGTIDE_PEERS"], peer, "bin", f"{peer}-server")
    ringtide = [os.environ["RINGTIDE_BIN"], *our_flags.split(), "--threads"]
    master: Any = unix_client(tmp_path / "theirs", "secret")
    follower: Any = unix_client(tmp_path / "ours")

    def figure(name: str) -> Any:
        return follower.info("replication")[name]

    def write_more() -> None:
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 40 and figure("follow_state") == "streaming")

    with running([program, *their_flags.split()], tmp_path, master), contextlib.ExitStack() as load:
        master.eval("for n = 1, 5000 do redis.call('xadd', 'long', '*', 'f', n) end", 0)
        for key in ["long", "stream"]:
            master.xgroup_create(key, "g", 0, mkstream=True)
        master.xreadgroup("g", "c", {"long": ">"}, count=10)
        stop, acknowledged = threading.Event(), list[int]()
        client = unix_client(tmp_path / "theirs", "secret")
        writer = threading.Thread(target=write, args=(client, stop, acknowledged))
        writer.start()
        load.callback(writer.join)
        load.callback(stop.set)

        with running([*ringtide, "2"], tmp_path, follower):
            follower.execute_command("REPLICAOF", "127.0.0.1", master_port)
            write_more()
            master.client_kill_filter(_type="replica")
            wait_until(lambda: figure("follow_partial_syncs") == 1)
            write_more()
        with running([*ringtide, "3"], tmp_path, follower):
            listener = follower.pubsub()
            listener.subscribe("news")
            assert listener.get_message(timeout=60)
            write_more()
            load.close()
            # Keys with a short life end first, so that the two can be compared.
            time.sleep(0.3)
            wait_until(lambda: master.keys("*") and master.execute_command("WAIT", 1, 100) == 1)

            master.execute_command("CLIENT", "PAUSE", 600_000, "WRITE")
            offset = master.info("replication")["master_repl_offset"]
            wait_until(lambda: figure("follow_offset") >= offset)
            assert master.info("stats")["sync_full"] == 1
            follower.execute_command("REPLICAOF", "NO", "ONE")

            assert [int(it) for it in follower.lrange("ledger", 0, -1)] == acknowledged
            heard = [int(listener.get_message(timeout=60)["data"])]
            while heard[-1] != acknowledged[-1]:
                heard.append(int(listener.get_message(timeout=60)["data"]))
            assert heard == acknowledged[heard[0] :]
            assert_same_keys(Server(follower), Server(master))
            assert follower.incr("count") == len(acknowledged) + 1
