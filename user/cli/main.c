/* Picks the subcommand. */
#include "cli/command.h"
#include "cli/terminal.h"
#include "elf/find/binaries.h"
#include "formats/format.h"
#include "ops/option_table.h"

static int print_help(FILE *stream)
{
	fputs("Usage: pgoscope COMMAND [OPTION...]\n"
	      "Profile unmodified programs, and write the result for an optimising compiler.\n\n",
	      stream);
	for (const struct command *const *command = cli_commands; *command; command++)
		fprintf(stream, "  %-11s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'pgoscope COMMAND --help' lists a command's options, and 'pgoscope --version' the "
	      "formats.\n"
	      "Example: pgoscope optimize --build 'make -B' --run './app input.txt'\n",
	      stream);
	return stream == stdout ? cli_status(NULL) : EXIT_TROUBLE;
}

static int print_version(void)
{
	puts("pgoscope " PGOSCOPE_VERSION "\nformats:");
	for (const struct pgs_format *const *format = pgs_formats; *format; format++)
		printf("  %-15s %-4s %-5s  %s\n", (*format)->name, (*format)->read ? "read" : "",
		       (*format)->write ? "write" : "", (*format)->summary);
	return cli_status(NULL);
}

static int run(const struct command *command, int argc, char **argv)
{
	struct pgs_context ctx = { .message = cli_message,
				   .progress = cli_progress,
				   .run_tool = cli_run_tool };
	AUTO_FREE char *cache = pgs_cache_directory();
	if (cli_status(pgs_binaries_new(cache, &ctx.binaries)))
		return EXIT_TROUBLE;
	static char name[32];
	snprintf(name, sizeof(name), "pgoscope %s", command->name);
	argv[0] = name;
	int status = command->run(&ctx, argc, argv);
	pgs_binaries_free(ctx.binaries);
	pgs_options_fini(&ctx.options);
	return status;
}

int main(int argc, char **argv)
{
	setvbuf(stderr, NULL, _IOLBF, 0);
	if (argc < 2)
		return print_help(stderr);
	if (strcmp(argv[1], "help") == 0 && argc > 2) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	const char *word = argv[1];
	if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
		return print_help(stdout);
	if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
		return print_version();
	for (const struct command *const *command = cli_commands; *command; command++) {
		if (strcmp(word, (*command)->name) == 0)
			return run(*command, argc - 1, argv + 1);
	}
	return cli_status(pgs_hintf(pgs_errf(PGS_EUSAGE, "no command is called '%s'", word),
				    "'pgoscope --help' lists the commands"));
}
