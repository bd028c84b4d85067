/* The interface of a subcommand, and what all of them share. */
#pragma once

#include "base/context.h"
#include "base/version.h"
#include "formats/format.h"
#include "ops/option_table.h"
#include "profile/profile.h"

#include <argp.h>

enum { EXIT_VERDICT = 1, EXIT_TROUBLE = 2 };
enum { CLI_MINUTE = 60, CLI_HOUR = 60 * CLI_MINUTE, CLI_DAY = 24 * CLI_HOUR };

/*
 * To add a subcommand, define one of these in a file under cli/, and list it below, in table.c,
 * and in COMMANDS of packaging/install.mk.
 */
struct command {
	const char *name, *summary;
	const struct argp *argp; /* its own options, and its help */
	unsigned groups; /* the shared options that it takes */
	/* Gives the exit status. argv[0] is "pgoscope NAME". */
	int (*run)(struct pgs_context *ctx, int argc, char **argv);
};

extern const struct command command_agent, command_check, command_compare, command_convert,
	command_doctor, command_flags, command_merge, command_record, command_report, command_show,
	command_wrap_clang, command_wrap_gcc;
/* Ends with NULL. */
extern const struct command *const cli_commands[];

/* Groups of shared options, beside -h, -v, -q and --color. */
enum {
	CLI_BINARY = 1 << 0, /* --binary */
	CLI_FORMATS = 1 << 1, /* all of the library's options; help lists the readers' */
	CLI_STOP_AT_ARGUMENT = 1 << 2, /* arguments are handed over in order, not permuted */
	CLI_MODULE = 1 << 3, /* help also lists --module, */
	CLI_LOWERS = 1 << 4, /* the options for balancing layers and counting lines, */
	CLI_WRITES = 1 << 5, /* or all those of the writers */
	CLI_OUTPUT = 1 << 6, /* --force */
	CLI_CHECKS = 1 << 7, /* --tolerance */
};

typedef PGS_VEC(struct argp_option) cli_option_list;
/* Appends the options that a command shares with others, and the entry that ends a table. */
MUST_CHECK struct pgs_err *cli_shared_options(const struct command *command, cli_option_list *list);
/* Parses the command line, and exits on bad usage or after --help. `input` is for argp's parser. */
void cli_parse(struct pgs_context *ctx, const struct command *command, int argc, char **argv,
	       void *input);

/* --binary and the library's options, as they were given, for advice that repeats them. */
struct cli_given {
	const char *name, *value; /* a switch has no value */
	unsigned group; /* enum pgs_option_group; 0 for --binary */
};
typedef PGS_VEC(struct cli_given) cli_given_list;
const cli_given_list *cli_given_options(void);

/* An option's value as a whole number in a range; exits on anything else. */
uint64_t cli_number(struct argp_state *state, const char *option, const char *text, uint64_t least,
		    uint64_t most);
/* The same for a percentage, which may have a fraction and a % sign. */
double cli_percent(const struct argp_state *state, const char *option, const char *text,
		   double least, double most);
/* The same for a time in seconds, which may have a fraction and end in s, m, h or d. */
double cli_seconds(const struct argp_state *state, const char *option, const char *text);
/* The same for the format of --to. */
const struct pgs_format *cli_format(const struct argp_state *state, const char *text);
/* Prints an error with a pointer to --help, and exits. */
PRINTF(2, 3) _Noreturn void cli_usage_error(const struct argp_state *state, const char *fmt, ...);

struct pgs_binary;
bool cli_binary_belongs(const struct pgs_context *ctx, const struct pgs_binary *named,
			const struct pgs_profile *profile);
/* Fails unless each --binary belongs to one of the profiles. `other` may be NULL. */
MUST_CHECK struct pgs_err *cli_check_named_binaries(const struct pgs_context *ctx,
						    const struct pgs_profile *profile,
						    const struct pgs_profile *other);

/* Finds out early whether a profile may go to path. Binary data may not go to a terminal. */
MUST_CHECK struct pgs_err *cli_check_output(const struct pgs_context *ctx,
					    const struct pgs_format *format, const char *path);
/* If another file has taken the path meanwhile, it saves beside it, and the error says where. */
MUST_CHECK struct pgs_err *cli_save_recording(const struct pgs_context *ctx,
					      struct pgs_profile *profile, const char *path);

/*
 * The run_tool callback of struct pgs_context. argv[0] is NAME or NAME-VERSION. The option --NAME
 * gives the program; without it NAME-VERSION, NAME and later versions are tried until one succeeds.
 */
MUST_CHECK struct pgs_err *cli_run_tool(const struct pgs_context *ctx, const char *const argv[],
					struct pgs_buf *output);
