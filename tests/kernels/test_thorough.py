"""What takes too long for CI: a guest with two CPUs, and the end-to-end tests inside a guest."""

import sys

import pytest

from recordings import Recorded
from support import ROOT

# Those that depend on the kernel, and need no more than the C compiler.
INSIDE = ["test_record.py", "test_targets.py"]


def test_a_cpu_that_comes_online_is_sampled(two_cpu_guest):
    guest, switch = two_cpu_guest, "/sys/devices/system/cpu/cpu1/online"
    profile = guest.record_all(
        ("-F", "200"), f"echo 1 >{switch}; taskset 2 {guest.program('mix')} 6000",
        before=f"echo 0 >{switch}")
    Recorded(profile).assert_traced("choose")


@pytest.mark.parametrize("name", INSIDE)
def test_the_end_to_end_tests_pass_inside(guest, name):
    if guest.architecture != "x86_64":
        pytest.skip("this guest has no Python and no compiler")
    done = guest.run("env", f"PGOSCOPE={guest.pgoscope}", sys.executable, "-m", "pytest", "-q",
                     "-rsfE", "--tb=short", "-p", "no:cacheprovider", "-p", "no:xdist",
                     ROOT / "tests" / "e2e" / name, timeout=3 * 3600)
    print(guest.name, name, done.stdout)
