# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""Dramatiq, whose one script makes up the names of its keys."""

import time
from typing import Any

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend
from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay, fail_once

broker = RedisBroker(url=URL)
broker.add_middleware(Results(backend=RedisBackend(url=URL), store_results=True))
dramatiq.set_broker(broker)


@dramatiq.actor
def square(number: int) -> int:
    return number * number


@dramatiq.actor
def now() -> float:
    return time.time()


@dramatiq.actor(min_backoff=100, max_backoff=200)
def flaky() -> str:
    return fail_once()


def result_of(message: Any) -> Any:
    return message.get_result(block=True, timeout=PATIENCE_S * 1000)


if __name__ == "__main__":
    squares = [square.send(number) for number in NUMBERS]
    assert [result_of(message) for message in squares] == SQUARES
    sent_at, delayed = time.time(), now.send_with_options(delay=DELAY_S * 1000)
    assert result_of(flaky.send()) == "second attempt"
    check_delay(result_of(delayed), sent_at)
    broker.join("default", timeout=PATIENCE_S * 1000)
