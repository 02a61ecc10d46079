"""Redis and Valkey load what `redis-cli --rdb` gets from ringtide, and cannot be its replicas."""

import os
import subprocess
import time
from pathlib import Path

import pytest
import redis

from test_dump_exchange import Server, fill, running

# Each format, with a peer at hand that loads it.
CURRENT = {"redis-8.8": "redis", "valkey-9.1": "valkey"}
OLDER = {
    "redis-8.6": "redis",
    "redis-7.4": "redis",
    "redis-7.2": "redis",
    "redis-7.0": "valkey",
    "valkey-9.0": "valkey",
    "valkey-8": "valkey",
}
WITHOUT_FIELD_EXPIRY = ["redis-7.2", "redis-7.0", "valkey-8"]


def portable(server: Server, key: bytes, format_name: str) -> object:
    """What that format keeps of a key."""
    kind = server.call("TYPE", key)
    if kind == b"hash" and format_name in WITHOUT_FIELD_EXPIRY:
        fields = sorted(server.call("HKEYS", key))
        return fields, server.call("HMGET", key, *fields)
    if kind != b"stream" or format_name == "redis-8.8":
        return server.contents(key)
    info = server.call("XINFO", "STREAM", key)
    counters = [info[info.index(name) + 1] for name in (b"last-generated-id", b"entries-added")]
    groups = [(it[1], it[5:10]) for it in server.call("XINFO", "GROUPS", key)]
    pending = server.call("XPENDING", key, "crew", "-", "+", 10000)
    held = [(entry, owner or b"released", count) for entry, owner, _, count in pending]
    return server.call("XRANGE", key, "-", "+"), counters, groups, held


def check_format(ours: Server, port: int, format_name: str, peer: str, folder: Path) -> None:
    folder.mkdir()
    ours.call("CONFIG", "SET", "rdb-format", format_name)
    cli = Path(os.environ["RINGTIDE_PEERS"], peer, "bin", "redis-cli")
    fetch = [str(cli), "-h", "127.0.0.1", "-p", str(port), "--rdb", "dump.rdb"]
    subprocess.run(fetch, cwd=folder, check=True, capture_output=True)
    with running(peer, folder) as theirs:
        keys = sorted(ours.call("KEYS", "*"))
        assert sorted(theirs.call("KEYS", "*")) == keys
        for key in keys:
            assert portable(theirs, key, format_name) == portable(ours, key, format_name), key
        assert theirs.call("PEXPIRETIME", "list0") == 9_000_000_000_000
    assert '"unused" (stream, database 0): its retention policy' in (folder / "log").read_text()


def test_each_format_loads_whole(port: int, tmp_path: Path) -> None:
    with redis.Redis(host="127.0.0.1", port=port, protocol=2) as client:
        ours = Server(client)
        fill(ours, longest=300)
        ours.call("PEXPIREAT", "list0", 9_000_000_000_000)
        ours.call("XRETAIN", "unused", "MAXLEN", 5)
        for format_name, peer in CURRENT.items():
            check_format(ours, port, format_name, peer, tmp_path / format_name)
        # It has a value of 16,378 bytes, which these peers cannot read as older releases store it.
        ours.call("DEL", "stream3")
        for format_name, peer in OLDER.items():
            check_format(ours, port, format_name, peer, tmp_path / format_name)
        ours.call("CONFIG", "SET", "rdb-format", "redis-8.8")


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_a_replica_is_told_why_it_is_refused(port: int, tmp_path: Path, peer: str) -> None:
    with running(peer, tmp_path) as theirs:
        theirs.call("SET", "own", 1)
        theirs.call("REPLICAOF", "127.0.0.1", port)
        while "with an error: ERR ringtide cannot be" not in (tmp_path / "log").read_text():
            time.sleep(0.01)
        assert b"master_link_status:down" in theirs.call("INFO", "replication")
        assert theirs.call("GET", "own") == b"1"
