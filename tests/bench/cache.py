"""Files that are slow to make, kept under a digest of what they were made from."""

import fcntl
import hashlib
import os
import sys
from contextlib import contextmanager
from pathlib import Path

from .commands import ROOT

CACHE = Path(os.environ.get("PGOSCOPE_BENCH_CACHE", ROOT / "build" / "bench")).resolve()


def progress(message):
    print(f"bench: {message}", file=sys.stderr, flush=True)


@contextmanager
def locked(name):
    """Lets several benchmark runs share the cache."""
    path = CACHE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(program, name, inputs, make):
    """Calls make(path) unless it did before for these inputs. A Path counts by its content."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update((item.read_bytes() if isinstance(item, Path) else str(item).encode()) + b"\0")
    path = CACHE / program.name / digest.hexdigest()[:12] / name
    with locked(f"{program.name}-{path.parent.name}-{name}"):
        if not path.exists():
            progress(f"{program.name}: making {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"partial-{name}")
            make(partial)
            partial.rename(path)
    return path
