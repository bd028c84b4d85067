import os

import pytest

from support import pgoscope


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keeps tests out of the user's cache, and off the network."""
    os.environ["PGOSCOPE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("DEBUGINFOD_URLS", None)


def need_bpf():
    with open("/proc/self/status") as status:
        held = next(int(line.split()[1], 16) for line in status if line.startswith("CapEff"))
    sys_admin, perfmon_and_bpf = 1 << 21, 3 << 38
    if not held & sys_admin and held & perfmon_and_bpf != perfmon_and_bpf:
        pytest.skip("loading BPF programs needs root, or CAP_BPF and CAP_PERFMON")


@pytest.fixture(scope="session")
def bpf():
    """Skips a test where this user may not load BPF programs."""
    need_bpf()


@pytest.fixture
def record(tmp_path):
    """Records a command, densely so that tests stay short, and gives the profile's path.

    An ordinary user gets ptrace mode. A test that names a mode which that user lacks is skipped.
    """
    def record_command(*command, options=("-F", "2000"), name="recorded.pgs"):
        profile = tmp_path / name
        done = pgoscope("record", "-o", profile, *options, "--", *command, status=None)
        if "error: cannot use " in done.stderr:
            need_bpf()
        assert done.returncode == 0, (command, options, done.stderr)
        return profile
    return record_command
