# mypy: allow-untyped-decorators
"""Celery, with the group as both broker and result backend."""

import os
import select
import sys
import time
from contextlib import suppress

from celery import Celery  # type: ignore[import-not-found]
from kombu.exceptions import OperationalError  # type: ignore[import-not-found]
from redis import RedisError

URL = ";".join(f"sentinel://127.0.0.1:{port}" for port in os.environ["PORTS"].split(","))
FAULT_COUNT = 2

app = Celery("through_celery", broker=URL, backend=URL)
app.conf.broker_transport_options = {"master_name": "mymaster"}
app.conf.result_backend_transport_options = {"master_name": "mymaster"}
app.conf.result_backend_always_retry = True


@app.task
def square(number: int) -> int:
    return number * number


def is_done(number: int) -> bool:
    job, deadline = square.delay(number), time.monotonic() + 15
    while time.monotonic() < deadline:
        if job.ready():
            assert job.result == number * number
            return True
        time.sleep(0.005)
    return False


def main() -> None:
    number = lost_count = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        with suppress(OperationalError, RedisError):
            lost_count += not is_done(number)
            print("done", flush=True)
        number += 1
    # Celery pops a job before it notes it as unacknowledged, so a fault between the two loses it.
    assert lost_count <= FAULT_COUNT


if __name__ == "__main__":
    main()
