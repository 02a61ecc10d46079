"""redis-py appends numbers, and consumes them in a group."""

import os
import select
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from redis import RedisCluster, RedisError, Sentinel
from redis.cluster import ClusterNode
from redis.exceptions import RedisClusterException

ADDRESSES = [("127.0.0.1", int(port)) for port in os.environ["PORTS"].split(",")]


def connect() -> Any:
    if os.environ["MODE"] == "cluster":
        nodes = [ClusterNode(*address) for address in ADDRESSES]  # type: ignore[no-untyped-call]
        return RedisCluster(startup_nodes=nodes)
    return Sentinel(ADDRESSES).master_for("mymaster")


def retry(call: Callable[[], Any]) -> Any:
    while True:
        try:
            return call()
        except (RedisError, RedisClusterException) as error:
            print(repr(error), file=sys.stderr)
            time.sleep(0.05)


def produce() -> int:
    client, count = connect(), 0
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        retry(partial(client.xadd, "jobs", {"number": count}, idmp=("producer", count)))
        count += 1
    return count


def main() -> None:
    client, done = connect(), set[int]()
    client.xgroup_create("jobs", "workers", "0", mkstream=True)
    # A job whose delivery was lost with the leader comes again.
    routing = {"target_nodes": RedisCluster.PRIMARIES} if os.environ["MODE"] == "cluster" else {}
    client.execute_command("XRETRY", "jobs", "workers", "AFTER", 500, **routing)
    produced = ThreadPoolExecutor().submit(produce)
    while not produced.done() or len(done) < produced.result():
        read = partial(client.xreadgroup, "workers", "ann", {"jobs": ">"}, count=10, block=200)
        for _, entries in retry(read):
            for entry, fields in entries:
                retry(partial(client.xack, "jobs", "workers", entry))
                done.add(int(fields[b"number"]))
                print("done", flush=True)
    assert retry(partial(client.xlen, "jobs")) == produced.result()


main()
