# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-untyped-decorators, allow-subclassing-any
"""The channel layer of Django Channels. It has no jobs: it sends, refuses when full, and flushes."""

import asyncio

from channels.exceptions import ChannelFull
from channels_redis.core import RedisChannelLayer
from scenario import NUMBERS, PATIENCE_S, SQUARES, URL


async def main() -> None:
    sender, receiver = (RedisChannelLayer([URL], capacity=len(NUMBERS)) for _ in range(2))
    for square in SQUARES:
        await sender.send("squares", {"value": square})
    try:
        await sender.send("squares", {"value": "retried"})
        raise AssertionError("the channel is full")
    except ChannelFull:
        assert [(await receiver.receive("squares"))["value"] for _ in NUMBERS] == SQUARES
    waiting = asyncio.create_task(receiver.receive("squares"))
    await asyncio.sleep(0.2)
    await sender.send("squares", {"value": "retried"})
    assert await waiting == {"value": "retried"}

    members = [f"member.{number}" for number in range(8)] + [await receiver.new_channel()]
    for member in members:
        await receiver.group_add("room", member)
    await sender.group_send("room", {"text": "hello"})
    assert [await receiver.receive(member) for member in members] == [{"text": "hello"}] * 9

    await sender.send("squares", {"value": "flushed"})
    await sender.flush()
    await sender.send("squares", {"value": "kept"})
    assert await receiver.receive("squares") == {"value": "kept"}


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(), PATIENCE_S))
