"""redis-py's Lock: it excludes, is extended, times out, and is then another's."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from redis import Redis
from redis.exceptions import LockNotOwnedError
from scenario import PATIENCE_S, URL

client: Any = Redis.from_url(URL)


def add_one(_: int) -> None:
    with client.lock("counter:lock", timeout=PATIENCE_S, sleep=0.001):
        client.set("counter", int(client.get("counter") or 0) + 1)


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))
    assert client.get("counter") == b"100"

    first, second = (client.lock("turn", timeout=PATIENCE_S) for _ in range(2))
    assert first.acquire() and not second.acquire(blocking=False)
    assert first.extend(PATIENCE_S) and client.ttl("turn") > PATIENCE_S
    client.script_flush()
    began = time.monotonic()
    assert first.extend(0.3, replace_ttl=True)
    assert second.acquire(blocking_timeout=PATIENCE_S) and time.monotonic() - began > 0.25
    try:
        first.release()
        raise AssertionError("the lock is another's")
    except LockNotOwnedError:
        second.release()
    assert not client.exists("turn")
