"""Sets a demo up in a temporary folder, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from bftop.errors import Failure

_MEMORY = "/dev/shm"


def _make_root() -> str:
    """In memory, as Bifrost's is, unless TMPDIR says otherwise: waits for a busy disk would distort the timings."""
    if not os.environ.get("TMPDIR"):
        with contextlib.suppress(OSError):
            return tempfile.mkdtemp(prefix="bftop-demo-", dir=_MEMORY)
    return tempfile.mkdtemp(prefix="bftop-demo-")


@contextlib.contextmanager
def demo_pipeline() -> Iterator[str]:
    """Yields the root. The child ends, and removes it, when its stdin closes: so even if bftop is killed."""
    root = _make_root()
    package_home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    try:
        with subprocess.Popen(
            [sys.executable, "-S", "-m", "bftop.demos.pipeline"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=package_home,
            env={**os.environ, "BFTOP_ROOT": root},
            start_new_session=True,
        ) as child:
            assert child.stdout
            try:
                if not child.stdout.readline():
                    raise Failure(f"the demo pipeline did not start; try {sys.executable} -m bftop.demos.pipeline")
                yield root
            finally:
                child.kill()
    finally:
        shutil.rmtree(root, ignore_errors=True)


@contextlib.contextmanager
def demo_log(kind: str) -> Iterator[str]:
    """Yields the path to replay."""
    with tempfile.TemporaryDirectory(prefix="bftop-demo-") as folder:
        yield write_demo_log(kind, folder)


def write_demo_log(kind: str, folder: str) -> str:
    from bftop.demos import logs, simulation

    files = simulation.demo_recording() if kind == "recording" else logs.DEMOS[kind]()
    home = os.path.join(folder, f"demo-{kind}")
    os.mkdir(home)
    for name, content in files.items():
        with open(os.path.join(home, name), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return home
