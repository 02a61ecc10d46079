# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""Celery, with the server as both broker and result backend."""

import sys
import time
from contextlib import suppress

from celery import Celery, chord
from kombu.exceptions import OperationalError
from redis import RedisError
from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay, fail_once

app = Celery("with_celery", broker=URL, backend=URL)


@app.task
def square(number: int) -> int:
    return number * number


@app.task
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task
def now() -> float:
    return time.time()


@app.task(autoretry_for=[RuntimeError], default_retry_delay=0.1)
def flaky() -> str:
    return fail_once()


def work() -> None:
    squares = [square.delay(number) for number in NUMBERS]
    assert [job.get(PATIENCE_S) for job in squares] == SQUARES
    sent_at, delayed, retried = time.time(), now.apply_async(countdown=DELAY_S), flaky.delay()
    assert chord(square.s(number) for number in NUMBERS)(total.s()).get(PATIENCE_S) == sum(SQUARES)
    assert retried.get(PATIENCE_S) == "second attempt"
    check_delay(delayed.get(PATIENCE_S), sent_at)


def offer() -> None:
    """Prints each job that the server has accepted, until it is gone."""
    with suppress(OperationalError, RedisError, RuntimeError):
        for number in range(100_000):
            print(square.apply_async([number], retry=False).id, number, flush=True)


def collect() -> None:
    for job, number in map(str.split, sys.stdin):
        # It asks the stored result, which is what must survive, and waits for no message.
        while (stored := app.backend.get_task_meta(job))["status"] != "SUCCESS":
            time.sleep(0.02)
        assert stored["result"] == int(number) ** 2


if __name__ == "__main__":
    {"work": work, "offer": offer, "collect": collect}[sys.argv[1]]()
