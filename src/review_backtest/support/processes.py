"""Running other people's programs: with a time limit, an output limit, and nothing left behind."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

MAX_OUTPUT_BYTES = 100_000_000
# Marks every descendant, so that one that left its process group can still be found.
_MARK = "BACKTEST_PROCESS"

_running: dict[subprocess.Popen[bytes], tuple[str, threading.Thread]] = {}
_lock = threading.Lock()


class ProcessError(Exception):
    """The program did not start, or did not end by itself."""


class TimedOutError(ProcessError):
    pass


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The last thing that it said, for an error message."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return " ".join(map(str.strip, lines[-3:]))[-400:]


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float | None = None,
    watch: Callable[[str], None] | None = None,
    transcript: list[str] | None = None,
) -> Finished:
    """Run a program without a shell, then end whatever it left running.

    `watch` sees each line of standard output while the program runs, and can end it by raising.
    `transcript` gets what it printed, however it ends.
    """
    mark = uuid.uuid4().hex
    # Files, not pipes: a grandchild that keeps a pipe open would block the reader for ever.
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        _lifeline(mark) as lifeline,
    ):
        source.write(stdin)
        source.seek(0)
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, _MARK: mark},
                stdin=source,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise ProcessError(f"could not start {argv[0]}: {error.strerror}") from None
        with _lock:
            _running[child] = mark, threading.current_thread()
        try:
            lifeline.write(b"%d\n" % child.pid)
            _wait(child, timeout, (out, err), watch)
        except BaseException:
            _kill_tree(child.pid, mark)
            raise
        finally:
            _kill_group(child.pid)
            child.wait()
            with _lock:
                del _running[child]
            if transcript is not None and _size(out, err) <= MAX_OUTPUT_BYTES:
                transcript += filter(None, map(_text, (out, err)))
        if child.returncode < 0:
            raise ProcessError(f"was ended by signal {-child.returncode}")
        return Finished(child.returncode, _text(out), _text(err))


def stop_all(thread: threading.Thread | None = None) -> None:
    """End every program that this thread, or else any, is waiting for."""
    with _lock:
        running = list(_running.items())
    for child, (mark, waiter) in running:
        if thread in (None, waiter):
            _kill_tree(child.pid, mark)


@contextlib.contextmanager
def _lifeline(mark: str) -> Iterator[IO[bytes]]:
    """A pipe for a program's id. If it closes, as at `kill -9`, that program is ended too."""
    script = 'read -r pid; read -r _; exec "$@" "$pid"'
    with subprocess.Popen(
        ["/bin/sh", "-c", script, "sh", sys.executable, "-P", __file__, mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield cast(IO[bytes], guard.stdin)
        finally:
            guard.kill()


def _wait(
    child: subprocess.Popen[bytes],
    timeout: float | None,
    outputs: Sequence[IO[bytes]],
    watch: Callable[[str], None] | None,
) -> None:
    started, seen = time.monotonic(), 0
    # Popen.wait(timeout) polls, which would add up to 50 ms to every measured time.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    while waiter.is_alive():
        waiter.join(0.1)
        if _size(*outputs) > MAX_OUTPUT_BYTES:
            raise ProcessError(f"printed more than the limit of {MAX_OUTPUT_BYTES:,} bytes")
        if waiter.is_alive() and timeout is not None and time.monotonic() - started > timeout:
            raise TimedOutError(f"timed out after {timeout:g} s")
        if watch and waiter.is_alive():
            source = outputs[0].fileno()
            *lines, _ = os.pread(source, os.fstat(source).st_size - seen, seen).split(b"\n")
            for line in lines:
                seen += len(line) + 1
                watch(line.decode(errors="replace"))


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _kill_tree(pid: int | None, mark: str) -> None:
    import psutil

    # On macOS, reading another process can raise these too.
    unreadable = psutil.Error, SystemError, OSError
    family = []
    if pid:
        with contextlib.suppress(*unreadable):
            family = psutil.Process(pid).children(recursive=True)
        _kill_group(pid)
    for process in psutil.process_iter():
        with contextlib.suppress(*unreadable):
            if process in family or process.environ().get(_MARK) == mark:
                process.kill()


def _size(*outputs: IO[bytes]) -> int:
    return sum(os.fstat(output.fileno()).st_size for output in outputs)


def _text(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")


if __name__ == "__main__":  # a lifeline was cut
    _kill_tree(int(sys.argv[2] or 0), sys.argv[1])
