"""Debian's promtool and prometheus-redis-exporter, which scripts/install-prometheus-tools gets."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest
import redis

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "target/prometheus/bin"
SHIPPED = ROOT / "docs/monitoring"


@contextmanager
def reserved_port() -> Iterator[int]:
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@contextmanager
def running(program: Path, flags: str) -> Iterator[None]:
    with subprocess.Popen([program, *flags.split()]) as process:
        try:
            yield
        finally:
            process.kill()


def scrape(port: int) -> str:
    """Waits for a server that is still starting."""
    deadline = time.monotonic() + 60
    while True:
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as page:
                return str(page.read().decode())
        except URLError:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def promtool(*arguments: str | Path, text: str = "") -> None:
    subprocess.run([TOOLS / "promtool", *arguments], input=text.encode(), check=True)


def add_jobs(port: int, stream: str | bytes) -> None:
    with redis.Redis(host="127.0.0.1", port=port) as client:
        for number in range(1, 6):
            client.xadd(stream, {"job": number}, id=f"{number}-0")
        client.xgroup_create(stream, "workers", "0")
        client.xreadgroup("workers", "ann", {stream: ">"}, count=2)
        with pytest.raises(redis.ResponseError):
            client.get(stream)


@pytest.fixture(scope="module")
def metrics(tmp_path_factory: pytest.TempPathFactory) -> str:
    home = tmp_path_factory.mktemp("metrics")
    with reserved_port() as port, reserved_port() as metrics_port, reserved_port() as peer:
        flags = f"--threads 2 --dir {home} --port {port} --metrics-port {metrics_port}"
        flags += f" --peers 127.0.0.1:{peer} --peer-address 127.0.0.1:{peer}"
        with running(Path(os.environ["RINGTIDE_BIN"]), flags):
            while 'role="leader"} 1' not in scrape(metrics_port):
                time.sleep(0.02)
            for stream in [b"jobs", b"", b'"} 1\nup{a="\\', bytes(range(256)), "注文".encode()]:
                add_jobs(port, stream)
            return scrape(metrics_port)


def test_promtool_accepts_the_metrics(metrics: str) -> None:
    assert metrics.count("\nringtide_group_lag{") == 5
    promtool("check", "metrics", text=metrics)


def test_the_alerts_fire_when_they_should() -> None:
    promtool("check", "rules", "--lint-fatal", SHIPPED / "alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_queries_of_the_dashboard_are_valid(tmp_path: Path) -> None:
    panels = json.loads((SHIPPED / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    assert queries
    rules = [
        {"record": f"query{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(queries)
    ]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules")


@pytest.mark.parametrize("name", ["alerts.yml", "dashboard.json"])
def test_only_served_metrics_are_asked_for(metrics: str, name: str) -> None:
    asked = set(re.findall(r"ringtide_\w+", (SHIPPED / name).read_text()))
    assert asked
    assert asked <= set(re.findall(r"^ringtide_\w+", metrics, re.MULTILINE))


def test_the_redis_exporter_reports_the_server_and_its_streams(port: int) -> None:
    add_jobs(port, "jobs")
    with reserved_port() as own:
        flags = (
            f"--redis.addr redis://127.0.0.1:{port} --web.listen-address 127.0.0.1:{own}"
            " --check-streams jobs --check-keys jobs --export-client-list"
        )
        with running(TOOLS / "prometheus-redis-exporter", flags):
            page = scrape(own)
    for line in [
        "redis_up 1",
        'redis_exporter_last_scrape_error{err=""} 0',
        'redis_db_keys{db="db0"} 1',
        'redis_key_size{db="db0",key="jobs"} 5',
        'redis_stream_length{db="db0",stream="jobs"} 5',
        'redis_stream_group_messages_pending{db="db0",group="workers",stream="jobs"} 2',
        "redis_config_maxclients 10000",
    ]:
        assert line in page.splitlines()
    for start in [
        'redis_commands_total{cmd="xadd"} ',
        'redis_errors_total{err="WRONGTYPE"} ',
        'redis_latency_percentiles_usec{cmd="xadd",quantile="99"} ',
        "redis_memory_used_bytes ",
        "redis_stream_group_consumer_idle_seconds{",
    ]:
        assert f"\n{start}" in page
    assert re.search(r'^redis_connected_client.*name="redis_exporter"', page, re.MULTILINE)
