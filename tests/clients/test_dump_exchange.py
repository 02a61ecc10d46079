"""DUMP and RESTORE between ringtide and the Redis in $RINGTIDE_PEERS, both ways."""

import os
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
import redis

FUTURE_MS = 9_000_000_000_000
# The edges of every width in which an integer or a length is stored.
NUMBERS = [
    sign * (2**bits) + step
    for bits in (7, 12, 15, 23, 31, 63)
    for sign in (1, -1)
    for step in (-1, 0)
]
LENGTHS = [0, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16384, 70000]


class Server:
    """Gives replies as they come, with no conversion for the command."""

    def __init__(self, client: redis.Redis) -> None:
        client.response_callbacks.clear()
        self.call: Any = client.execute_command

    def contents(self, key: bytes) -> object:
        kind = self.call("TYPE", key)
        if kind == b"string":
            return self.call("GET", key)
        if kind == b"list":
            return self.call("LRANGE", key, 0, -1)
        if kind == b"set":
            return sorted(self.call("SMEMBERS", key))
        if kind == b"zset":
            return self.call("ZRANGE", key, 0, -1, "WITHSCORES")
        if kind == b"hash":
            fields = sorted(self.call("HKEYS", key))
            times = self.call("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
            return fields, self.call("HMGET", key, *fields), times
        info = self.call("XINFO", "STREAM", key, "FULL", "COUNT", 0)
        pairs = zip(info[::2], info[1::2], strict=True)
        return [pair for pair in pairs if not pair[0].startswith(b"radix-tree")]


@pytest.fixture
def ours(port: int) -> Iterator[Server]:
    with redis.Redis(host="127.0.0.1", port=port, protocol=2) as client:
        yield Server(client)


@contextmanager
def running(peer: str, folder: Path) -> Iterator[Server]:
    """Redis or Valkey, once it has loaded any dump in the folder. It logs to the file `log`."""
    program = Path(os.environ["RINGTIDE_PEERS"], peer, "bin", "redis-server")
    flags = ["--port", "0", "--unixsocket", "s", "--save", "", "--sanitize-dump-payload", "yes"]
    log = folder / "log"
    log.touch()
    with subprocess.Popen([program, *flags, "--logfile", log], cwd=folder) as process:
        try:
            while "ready to accept connections" not in log.read_text().lower():
                assert process.poll() is None, log.read_text()
                time.sleep(0.01)
            with redis.Redis(unix_socket_path=str(folder / "s"), protocol=2) as client:
                yield Server(client)
        finally:
            process.kill()


@pytest.fixture
def theirs(tmp_path: Path) -> Iterator[Server]:
    with running("redis", tmp_path) as server:
        yield server


def fill_stream(server: Server, rng: random.Random, key: str, texts: list[bytes]) -> None:
    server.call("XGROUP", "CREATE", key, "crew", 0, "MKSTREAM")
    server.call("XGROUP", "CREATE", key, "idle", "$")
    server.call("XCFGSET", key, "IDMP-DURATION", 500, "IDMP-MAXSIZE", 7)
    ids, ms = [], FUTURE_MS
    for text in texts:
        ms += 2 ** rng.randrange(40)
        entry = f"{ms}-{rng.choice([0, 5, 2**63, 2**64 - 9])}"
        ids.append(server.call("XADD", key, entry, rng.choice("aab"), text, "n", 1))
        if rng.random() < 0.1:
            message = rng.randrange(20)
            server.call("XADD", key, "IDMP", rng.choice("pq"), message, "*", "sent", message)
    for consumer in ("ann", "bob", "ann"):
        count = 1 + len(ids) // 4
        server.call("XREADGROUP", "GROUP", "crew", consumer, "COUNT", count, "STREAMS", key, ">")
    server.call("XGROUP", "CREATECONSUMER", key, "crew", "cy")
    for entry in rng.sample(ids, len(ids) // 3):
        changes = [("XACK", key, "crew"), ("XDEL", key), ("XNACK", key, "crew", "FAIL", "IDS", 1)]
        server.call(*rng.choice(changes), entry)
    server.call("XTRIM", key, "MAXLEN", len(ids) * 2 // 3)


def fill(server: Server, longest: int = 1500) -> None:
    rng = random.Random(1)
    short = [str(number).encode() for number in NUMBERS] + [b"007", b"", b"\xff\0"]
    long = [b"t" * length for length in LENGTHS]
    many = [str(number).encode() for number in range(longest)]
    for number, texts in enumerate([[b"a"], many[:9], short, short + long, many]):
        server.call("RPUSH", f"list{number}", *texts)
        server.call("SADD", f"set{number}", *texts)
        for text in texts:
            score = rng.choice([0, -7, 0.1, 1e300, "inf", "-inf", rng.random()])
            server.call("ZADD", f"zset{number}", score, text)
            server.call("HSET", f"hash{number}", text, rng.choice(texts))
        server.call("COPY", f"hash{number}", f"expiring{number}")
        for text in texts[::2]:
            at_ms = FUTURE_MS + rng.randrange(10**9)
            server.call("HPEXPIREAT", f"expiring{number}", at_ms, "FIELDS", 1, text)
        fill_stream(server, rng, f"stream{number}", texts)
    fill_stream(server, rng, "unused", [])
    for number, text in enumerate(short + long):
        server.call("SET", f"string{number}", text)


@pytest.mark.parametrize("starts_here", [True, False], ids=["from_ringtide", "from_redis"])
def test_every_type_goes_there_and_back(ours: Server, theirs: Server, starts_here: bool) -> None:
    source, target = (ours, theirs) if starts_here else (theirs, ours)
    fill(source)
    for key in source.call("KEYS", "*"):
        contents = source.contents(key)
        target.call("RESTORE", key, 0, source.call("DUMP", key))
        assert target.contents(key) == contents, key
        source.call("RESTORE", key, 0, target.call("DUMP", key), "REPLACE")
        assert source.contents(key) == contents, key
    claim = ("XREADGROUP", "GROUP", "crew", "di", "COUNT", 50, "CLAIM", 10**9, "STREAMS")
    claimed = [server.call(*claim, "stream4", ">")[0][1] for server in (source, target)]
    assert [entry[0] for entry in claimed[0]] == [entry[0] for entry in claimed[1]]
