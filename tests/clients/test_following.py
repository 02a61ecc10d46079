"""XSUBSCRIBE, conflation and MONITOR, from redis-py."""

from pathlib import Path
from typing import Any

import redis

CLIENT: Any = redis.Redis


def run_example(page_name: str, port: int) -> dict[str, Any]:
    page = Path(__file__).parents[2].joinpath("docs", page_name).read_text()
    example = page.split("```python\n")[1].split("```")[0]
    names: dict[str, Any] = {"port": port}
    exec(example, names)  # noqa: S102 (the code is our own manual)
    return names


def test_the_example_of_conflation_runs(port: int) -> None:
    names = run_example("conflation.md", port)
    names["screen"].disconnect()
    assert names["count"] >= 2


def test_a_generic_call_subscribes_to_a_stream(url: str) -> None:
    with CLIENT.from_url(url) as client, client.pubsub() as feed:
        client.xadd("trades", {"px": 1}, id="1-0")
        feed.execute_command("XSUBSCRIBE", "trades", "0")
        assert feed.parse_response() == [b"xsubscribe", b"trades", 1]
        if url.endswith("protocol=3"):
            assert feed.parse_response() == b"OK"
        assert feed.parse_response() == [b"xmessage", b"trades", [[b"1-0", [b"px", b"1"]]]]
        client.xadd("trades", {"px": 2}, id="2-0")
        assert feed.parse_response() == [b"xmessage", b"trades", [[b"2-0", [b"px", b"2"]]]]


def test_the_lines_of_monitor_can_be_parsed(url: str) -> None:
    with CLIENT.from_url(url) as client, client.monitor() as monitor:
        client.set("k", 'a "b"')
        line = next(line for line in monitor.listen() if line["command"].startswith("SET"))
        assert (line["command"], line["db"], line["client_type"]) == ('SET k a "b"', 1, "tcp")
