"""What each framework's program shares. A worker imports the program, and the test runs it."""

import os
import time
from pathlib import Path

PORT = int(os.environ["RINGTIDE_PORT"])
URL = f"redis://127.0.0.1:{PORT}"
NUMBERS = range(20)
SQUARES = [number * number for number in NUMBERS]
DELAY_S = 2
PATIENCE_S = 90


def fail_once() -> str:
    """Raises the first time that any worker calls it."""
    mark = Path(os.environ["SCRATCH"]) / "failed"
    if not mark.exists():
        mark.touch()
        raise RuntimeError("the first attempt fails")
    return "second attempt"


def check_delay(ran_at: float, sent_at: float) -> None:
    """Some frameworks round a time to whole seconds."""
    assert sent_at + DELAY_S - 1 <= ran_at <= time.time(), (sent_at, ran_at)
