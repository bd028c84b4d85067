/* pgoscope wrap-gcc and wrap-clang, which stand between a compiler and what it runs. */
#include "cli/command.h"
#include "cli/terminal.h"
#include "flags/wrap_clang.h"
#include "flags/wrap_gcc.h"

#include <signal.h>
#include <sys/wait.h>

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	(void)arg;
	char ***words = state->input;
	if (key == ARGP_KEY_ARGS && state->argc - state->next >= 2)
		*words = state->argv + state->next;
	else if (key == ARGP_KEY_ARGS || key == ARGP_KEY_NO_ARGS)
		cli_usage_error(
			state,
			"a compiler runs this; build with $(pgoscope flags COMPILER PROFILE)");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp gcc_argp = {
	.parser = parse_option,
	.args_doc = "PROFILE PROGRAM [ARGUMENT...]",
	.doc = "Run one of gcc's programs. If it compiles, give it the counts of PROFILE as those "
	       "of an instrumented run. 'pgoscope flags' has gcc do this, through -wrapper."
	       "\vExample: gcc -O2 $(pgoscope flags gcc app.afdo) app.c -o app",
};

static const struct argp clang_argp = {
	.parser = parse_option,
	.args_doc = "CLANG -cc1 [ARGUMENT...]",
	.doc = "Run one compile of clang, and give it the counts of its sample profile as those of "
	       "an instrumented run. 'pgoscope flags' has clang do this, through a plugin."
	       "\vExample: clang -O2 $(pgoscope flags clang app.prof) app.c -o app",
};

/* A compiler's driver tells a crash from an error by the signal. */
static int pass_on(int status)
{
	if (WIFSIGNALED(status))
		raise(WTERMSIG(status));
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_TROUBLE;
}

static int run_gcc(struct pgs_context *ctx, int argc, char **argv)
{
	char **words = NULL;
	int status = 0;
	cli_parse(ctx, &command_wrap_gcc, argc, argv, (void *)&words);
	return cli_status(wrap_gcc(ctx, words[0], words + 1, &status)) ? EXIT_TROUBLE :
									 pass_on(status);
}

static int run_clang(struct pgs_context *ctx, int argc, char **argv)
{
	char **words = NULL;
	int status = 0;
	cli_parse(ctx, &command_wrap_clang, argc, argv, (void *)&words);
	return cli_status(wrap_clang(ctx, words, &status)) ? EXIT_TROUBLE : pass_on(status);
}

const struct command command_wrap_clang = {
	.name = WRAP_CLANG_COMMAND,
	.summary = "give clang a profile's counts for one file (clang runs this)",
	.argp = &clang_argp,
	.groups = CLI_STOP_AT_ARGUMENT,
	.run = run_clang,
};

const struct command command_wrap_gcc = {
	.name = WRAP_GCC_COMMAND,
	.summary = "give gcc a profile's counts for one file (gcc runs this)",
	.argp = &gcc_argp,
	.groups = CLI_STOP_AT_ARGUMENT,
	.run = run_gcc,
};
