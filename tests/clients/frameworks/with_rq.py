# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""RQ, whose worker also runs the scheduler."""

import time
from datetime import timedelta
from typing import Any

from redis import Redis
from rq import Queue, Retry
from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay


def square(number: int) -> int:
    return number * number


def result_of(job: Any) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while job.get_status() != "finished":
        assert time.monotonic() < deadline, job.get_status()
        time.sleep(0.02)
    return job.return_value()


if __name__ == "__main__":
    queue = Queue(connection=Redis.from_url(URL))
    squares = [queue.enqueue("with_rq.square", number) for number in NUMBERS]
    assert [result_of(job) for job in squares] == SQUARES
    sent_at, delayed = time.time(), queue.enqueue_in(timedelta(seconds=DELAY_S), "time.time")
    retried = queue.enqueue("scenario.fail_once", retry=Retry(max=1))
    dependent = queue.enqueue("with_rq.square", 7, depends_on=retried)
    assert (result_of(retried), result_of(dependent)) == ("second attempt", 49)
    check_delay(result_of(delayed), sent_at)
