# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""taskiq's stream broker, with its scheduler for the delayed job."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

from scenario import DELAY_S, NUMBERS, PATIENCE_S, SQUARES, URL, check_delay, fail_once
from taskiq import SimpleRetryMiddleware, TaskiqScheduler
from taskiq_redis import ListRedisScheduleSource, RedisAsyncResultBackend, RedisStreamBroker

results = RedisAsyncResultBackend(URL)
broker = RedisStreamBroker(URL).with_result_backend(results)
broker.add_middlewares(SimpleRetryMiddleware())
schedules = ListRedisScheduleSource(URL)
scheduler = TaskiqScheduler(broker, [schedules])


@broker.task("square")
async def square(number: int) -> int:
    return number * number


@broker.task("now")
async def now() -> float:
    return time.time()


@broker.task("flaky", retry_on_error=True)
async def flaky() -> str:
    return fail_once()


async def main() -> None:
    await broker.startup()
    squares = [await square.kiq(number) for number in NUMBERS]
    assert [(await job.wait_result(0.02)).return_value for job in squares] == SQUARES
    sent_at, due = time.time(), datetime.now(UTC) + timedelta(seconds=DELAY_S)
    await now.kicker().with_task_id("delayed").schedule_by_time(schedules, due)
    retried = await flaky.kiq()
    assert (await retried.wait_result()).return_value == "second attempt"
    while not await results.is_result_ready("delayed"):
        await asyncio.sleep(0.05)
    check_delay((await results.get_result("delayed")).return_value, sent_at)
    await broker.shutdown()


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(), PATIENCE_S))
