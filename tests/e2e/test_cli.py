"""What holds for the command line as a whole."""

import re

from support import pgoscope


def commands():
    return re.findall(r"^  (\w+) ", pgoscope("--help").stdout, re.MULTILINE)


def test_an_unknown_command_is_bad_usage():
    done = pgoscope("recor", status=2)
    assert "no command is called 'recor'" in done.stderr and not done.stdout


def test_every_command_has_help_that_ends_on_an_example():
    for command in commands():
        text = pgoscope(command, "--help").stdout
        assert text.startswith(f"Usage: pgoscope {command}") and "Example:" in text
        assert pgoscope("help", command).stdout == text
        assert not pgoscope(command, "--no-such-option", status=2).stdout
        assert "[--quiet]" in pgoscope(command, "--usage").stdout


def test_only_convert_lists_the_writers_options_and_all_take_them():
    for command in "check", "compare", "convert", "merge", "report", "show":
        text = pgoscope(command, "--vtables", "--help").stdout
        assert "--event" in text and ("--vtables" in text) == (command == "convert")
