# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""arq, which keeps its queue in a sorted set and claims jobs with WATCH."""

import asyncio
import time

from arq import Retry, create_pool
from arq.connections import RedisSettings
from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay, fail_once


async def square(_: object, number: int) -> int:
    return number * number


async def now(_: object) -> float:
    return time.time()


async def flaky(_: object) -> str:
    try:
        return fail_once()
    except RuntimeError as error:
        raise Retry(defer=0.1) from error


class Worker:
    functions = (square, now, flaky)
    redis_settings = RedisSettings.from_dsn(URL)


async def main() -> None:
    pool = await create_pool(Worker.redis_settings)
    squares = [await pool.enqueue_job("square", number) for number in NUMBERS]
    assert [await job.result(PATIENCE_S, poll_delay=0.05) for job in squares] == SQUARES
    sent_at, delayed = time.time(), await pool.enqueue_job("now", _defer_by=DELAY_S)
    retried = await pool.enqueue_job("flaky")
    assert await retried.result(PATIENCE_S) == "second attempt"
    check_delay(await delayed.result(PATIENCE_S), sent_at)


if __name__ == "__main__":
    asyncio.run(main())
