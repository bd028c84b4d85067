"""LBR mode, as far as the machine allows."""

import sys

from support import pgoscope, show


def test_the_program_loads_and_records_or_names_the_missing_hardware(bpf, tmp_path):
    profile = tmp_path / "lbr.pgs"
    done = pgoscope("record", "-v", "--mode", "lbr", "-F", "2000", "-o", profile, "--",
                    sys.executable, "-c", "sum(range(10**7))", status=None)
    assert "the program for branch records is loaded" in done.stderr
    if done.returncode:
        assert "no hardware branch records" in done.stderr and not profile.exists()
    else:
        assert any(function["edges"] for module in show(profile)["modules"]
                   for function in module["functions"])
