"""What takes too long for CI: a guest with two CPUs, and the end-to-end tests inside a guest."""

import os
import shlex
import sys

import pytest

from recordings import Recorded
from support import ROOT

# Arguments for pytest in tests/e2e. Emulation is too slow for all of them.
INSIDE = os.environ.get("PGOSCOPE_INSIDE", "test_record.py -k 'loaded_later or inside_a_pid'")


def test_a_cpu_that_comes_online_is_sampled(two_cpu_guest):
    guest, switch = two_cpu_guest, "/sys/devices/system/cpu/cpu1/online"
    profile = guest.record_all(
        ("-F", "200"), f"echo 1 >{switch}; taskset 2 {guest.program('mix')} 6000",
        before=f"echo 0 >{switch}")
    Recorded(profile).assert_traced("choose")


def test_end_to_end_tests_pass_inside(guest):
    if guest.architecture != "x86_64":
        pytest.skip("this guest has no Python and no compiler")
    done = guest.run("/usr/bin/env", "-C", ROOT / "tests" / "e2e", f"PGOSCOPE={guest.pgoscope}",
                     sys.executable, "-m", "pytest", "-q", "-rsfE", "--tb=short",
                     "-p", "no:cacheprovider", "-p", "no:xdist", *shlex.split(INSIDE),
                     timeout=3 * 3600)
    print(guest.name, done.stdout)
