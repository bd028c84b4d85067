/* Lists the subcommands, in the order of --help. */
#include "cli/command.h"
#include "cli/optimize/timing.h"

const struct command *const cli_commands[] = {
	&command_agent, &command_check, &command_compare,    &command_convert,	&command_doctor,
	&command_flags, &command_merge, &command_optimize,   &command_record,	&command_report,
	&command_show,	&command_time,	&command_wrap_clang, &command_wrap_gcc, NULL,
};
