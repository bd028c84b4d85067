"""Running other programs, for the benchmark and the demo."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PGOSCOPE = Path(os.environ.get("PGOSCOPE", ROOT / "build" / "pgoscope")).resolve()


def run(*command, **options):
    """Gives a command's standard output. Its standard error shows only if it fails."""
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run([str(word) for word in command], check=True, stdin=subprocess.DEVNULL,
                          **options).stdout


def shell_line(command):
    return shlex.join(str(word) for word in command)


def llvm_tool(name):
    return f"{name}-19" if shutil.which(f"{name}-19") else name


def may_load_bpf():
    with open("/proc/self/status") as status:
        held = next(int(line.split()[1], 16) for line in status if line.startswith("CapEff"))
    sys_admin, perfmon_and_bpf = 1 << 21, 3 << 38
    return bool(held & sys_admin) or held & perfmon_and_bpf == perfmon_and_bpf


def run_main(main):
    """Turns a command's failure into a message."""
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.stderr.write((failure.stderr or b"").decode(errors="replace"))
        sys.exit(f"exit status {failure.returncode} from: {shell_line(failure.cmd)}")
    except FileNotFoundError as failure:
        sys.exit(f"{failure.filename} is missing")
    except KeyboardInterrupt:
        sys.exit(130)
