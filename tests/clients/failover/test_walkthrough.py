"""The `console` blocks of docs/replication.md, typed into one shell on a terminal."""

import os
import pty
import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs/replication.md"
END = "end of the output"


def with_free_ports(text: str, cleanup: ExitStack) -> str:
    for port in set(re.findall(r"\b(?:7[01]|260)0[123]\b", text)):
        reservation = cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        text = re.sub(rf"\b{port}\b", str(reservation.getsockname()[1]), text)
    return text


def test_a_newcomer_gets_from_nothing_to_a_failover(tmp_path: Path) -> None:
    blocks = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text(), re.DOTALL))
    programs = [
        Path(os.environ["RINGTIDE_BIN"]).parent,
        f"{os.environ['RINGTIDE_PEERS']}/redis/bin",
    ]
    path = os.pathsep.join(map(str, [*programs, os.environ["PATH"]]))
    with ExitStack() as cleanup:
        steps = re.split(r"^\$ ", with_free_ports(blocks, cleanup), flags=re.MULTILINE)[1:]
        assert steps
        screen, terminal = pty.openpty()
        lines = cleanup.enter_context(open(screen))
        cleanup.callback(os.close, terminal)
        shell = subprocess.Popen(
            ["bash"],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdin=subprocess.PIPE,
            stdout=terminal,
            text=True,
            start_new_session=True,
        )
        cleanup.enter_context(shell)
        cleanup.callback(os.killpg, shell.pid, signal.SIGKILL)
        assert shell.stdin
        for step in steps:
            command, *wanted = step.replace("\\\n", "").splitlines()
            print(f"{command}\necho {END}", file=shell.stdin, flush=True)
            assert list(iter(lambda: lines.readline().rstrip(), END)) == wanted, command
