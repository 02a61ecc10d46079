# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""Huey, with priorities, so that its worker waits in BZPOPMIN."""

import time
from typing import Any

from huey import PriorityRedisHuey
from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay, fail_once

huey = PriorityRedisHuey("jobs", url=URL, store_intermediate_errors=False)


@huey.task()
def square(number: int) -> int:
    return number * number


@huey.task()
def now() -> float:
    return time.time()


@huey.task(retries=1)
def flaky() -> str:
    return fail_once()


def main() -> None:
    def result_of(job: Any) -> Any:
        return job.get(blocking=True, timeout=PATIENCE_S, max_delay=0.1)

    squares = [square(number) for number in NUMBERS]
    assert [result_of(job) for job in squares] == SQUARES
    sent_at, delayed = time.time(), now.schedule(delay=DELAY_S)
    assert result_of(flaky()) == "second attempt"
    check_delay(result_of(delayed), sent_at)


if __name__ == "__main__":
    # A task is named after its module, which must be the one that the worker imports.
    import with_huey

    with_huey.main()
