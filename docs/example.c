/*
 * Adds profiles up, prints where their calls went, and writes the sum for a compiler.
 *
 *   cc example.c $(pkg-config --cflags --libs pgoscope) -o example
 *   ./example llvm app.prof monday.pgs tuesday.pgs
 */
#include <inttypes.h>
#include <pgoscope.h>
#include <stdio.h>
#include <stdlib.h>

static void must(struct pgoscope_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "error: %s\n", pgoscope_error_message(error));
	if (pgoscope_error_hint(error))
		fprintf(stderr, "hint: %s\n", pgoscope_error_hint(error));
	pgoscope_error_free(error);
	exit(2);
}

static void print_warning(void *stream, enum pgoscope_level level, const char *text)
{
	if (level == PGOSCOPE_WARNING)
		fprintf((FILE *)stream, "warning: %s\n", text);
}

static void print_calls(const struct pgoscope_function *function)
{
	const struct pgoscope_site *site;
	const char *target;
	uint64_t handle, count;
	for (size_t i = 0; (site = pgoscope_function_site(function, i)); i++) {
		for (size_t j = 0; pgoscope_site_target(site, j, &target, &handle, &count); j++)
			printf("%s calls %s: %" PRIu64 "\n", pgoscope_function_name(function),
			       *target ? target : "?", count);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4) {
		fprintf(stderr, "usage: %s FORMAT OUTPUT INPUT...\n", argv[0]);
		return 2;
	}
	struct pgoscope_context *context;
	must(pgoscope_context_new(&context));
	pgoscope_context_on_message(context, print_warning, stderr);

	struct pgoscope_profile *sum, *input;
	must(pgoscope_profile_new(context, &sum));
	for (int i = 3; i < argc; i++) {
		must(pgoscope_profile_read(context, argv[i], &input));
		must(pgoscope_profile_merge(sum, input, 1));
		pgoscope_profile_free(input);
	}

	struct pgoscope_view *view;
	const struct pgoscope_module *module;
	const struct pgoscope_function *function;
	must(pgoscope_view_new(sum, &view));
	for (size_t i = 0; (module = pgoscope_view_module(view, i)); i++) {
		for (size_t j = 0; (function = pgoscope_module_function(module, j)); j++)
			print_calls(function);
	}
	pgoscope_view_free(view);

	must(pgoscope_profile_write(sum, argv[1], argv[2]));
	pgoscope_profile_free(sum);
	pgoscope_context_free(context);
	return 0;
}
