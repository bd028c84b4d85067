/* The two passes of a compile with a profile in the format llvm-use. Checked against 19 and 22. */
#include "flags/wrap_clang.h"

#include "base/text.h"
#include "flags/family.h"
#include "flags/passes.h"
#include "formats/llvm/profdata/profdata.h"
#include "formats/llvm/records.h"
#include "run/shell.h"

#include <glob.h>
#include <unistd.h>

/* Of libiberty, whose header clashes with string.h. */
int countargv(char *const *argv);
void expandargv(int *argc, char ***argv);

#define SAMPLES "-fprofile-sample-use="
#define DUMP "*-after.ll"
#define COUNTS PASSES_SCRATCH "/counts"

/* No sample tells the odds of a conditional move, so those get no counters. */
static const char *const for_both[] = { "-mllvm", "-pgo-instr-select=false", NULL };
/* Later releases know the pass by the second name. */
static const char *const for_first[] = { "-fprofile-instrument=llvm",
					 "-w",
					 "-mllvm",
					 "-print-after=pgo-instr-gen,ctx-instr-gen",
					 "-mllvm",
					 ("-ir-dump-directory=" PASSES_SCRATCH),
					 NULL };
/* Marks turn this layout on for samples. A source may differ where it tests for instrumentation. */
static const char *const for_second[] = { ("-fprofile-instrument-use-path=" COUNTS),
					  "-mllvm",
					  "-enable-ext-tsp-block-placement",
					  "-mllvm",
					  "-no-pgo-warn-mismatch",
					  NULL };

/* The value of the last such option, or NULL. */
static const char *value_of(char *const argv[], const char *prefix)
{
	const char *value = NULL;
	for (; *argv; argv++)
		value = pgs_starts_with(*argv, prefix) ? *argv + strlen(prefix) : value;
	return value;
}

static bool has_word(char *const argv[], const char *word)
{
	while (*argv && strcmp(*argv, word) != 0)
		argv++;
	return *argv;
}

/* With LTO, only samples can name a static function of another file as the target of a call. */
static bool can_take_counts(char *const argv[])
{
	bool makes_code = has_word(argv, "-emit-obj") || has_word(argv, "-S") ||
			  has_word(argv, "-emit-llvm") || has_word(argv, "-emit-llvm-bc");
	return makes_code && strcmp(value_of(argv, "-O") ?: "0", "0") != 0 &&
	       !has_word(argv, "-flto-unit") && !passes_has_option(argv, "-flto=") &&
	       !passes_has_option(argv, "-fthinlto-index=") &&
	       !has_word(argv, "-disable-llvm-passes") &&
	       !passes_has_option(argv, "-fprofile-instrument=") &&
	       !passes_has_option(argv, "-fprofile-instrument-use-path=") &&
	       passes_can_read_twice(argv);
}

static bool is_for_samples(const char *option)
{
	for (const char *const *known = llvm_profile_options; *known; known++) {
		if (strcmp(option, *known) == 0)
			return strcmp(option, LLVM_OPTION_FOR_ANY_PROFILE) != 0;
	}
	return false;
}

/* Leaves out the plugin's arguments, so that it lets the compiler be. */
static bool add_plain(pgs_text_list *command, char *const argv[], bool with_samples)
{
	for (; *argv; argv++) {
		if (argv[1] &&
		    (strcmp(*argv, WRAP_CLANG_ARGUMENT) == 0 ||
		     (!with_samples && strcmp(*argv, "-mllvm") == 0 && is_for_samples(argv[1]))))
			argv++;
		else if ((with_samples || !pgs_starts_with(*argv, SAMPLES)) &&
			 !pgs_vec_push(command, *argv))
			return false;
	}
	return true;
}

static struct pgs_err *show_graphs(char *const argv[], struct pgs_ir *ir)
{
	AUTO_VEC pgs_text_list plain = { 0 };
	AUTO_VEC pgs_text_list command = { 0 };
	TRY_ALLOC(add_plain(&plain, argv, false) && pgs_vec_push(&plain, NULL) &&
		  passes_add_first(&command, plain.at) && passes_add_words(&command, for_both) &&
		  passes_add_words(&command, for_first));
	/* More debug information only slows the dump, but OpenMP regions differ with it. */
	if (!passes_has_option(argv, "-fopenmp") || !passes_has_option(argv, "-debug-info-kind="))
		TRY_ALLOC(pgs_vec_push(&command, "-debug-info-kind=line-tables-only"));
	TRY_ALLOC(pgs_vec_push(&command, NULL));
	bool shown;
	TRY(program_run_until_written(command.at, PASSES_SCRATCH, (const char *[]){ DUMP, NULL },
				      &shown));
	AUTO(globfree) glob_t dumps = { 0 };
	if (!shown || glob(PASSES_SCRATCH "/" DUMP, 0, NULL, &dumps))
		return pgs_errf(PGS_EUNSUPPORTED, "clang did not show its flow graphs");
	AUTO(pgs_input_freep) struct pgs_input *dump = NULL;
	TRY(pgs_input_open(dumps.gl_pathv[0], &dump));
	return pgs_wrapf(pgs_ir_read(dump, ir), "reading clang's dump");
}

static struct pgs_err *write_counts(const struct pgs_context *ctx, const char *path,
				    char *const argv[])
{
	AUTO(pgs_ir_fini) struct pgs_ir ir = { 0 };
	TRY(show_graphs(argv, &ir));
	/* What there is to say of the profile, its conversion has said. */
	const struct pgs_context quiet = { 0 };
	AUTO(pgs_profile_freep) struct pgs_profile *profile = NULL;
	AUTO(pgs_prepared_freep) struct pgs_prepared *prepared = NULL;
	const struct pgs_export *export;
	TRY(pgs_profile_load(&quiet, path, &profile));
	TRY(pgs_prepare(&quiet, profile, &prepared));
	TRY(pgs_prepared_source(prepared, &export));
	AUTO(pgs_buf_fini) struct pgs_buf counts = { 0 };
	TRY(pgs_profdata_write(ctx, export->module, &ir, &counts));
	return passes_write(COUNTS, &counts);
}

/* Those that are options, and not the path of pgoscope. */
static bool add_plugin_arguments(pgs_text_list *command, char *const argv[])
{
	for (; argv[0] && argv[1]; argv++) {
		if (strcmp(*argv, WRAP_CLANG_ARGUMENT) == 0 && *argv[1] == '-' &&
		    !pgs_vec_push(command, argv[1]))
			return false;
	}
	return true;
}

static void warn(const struct pgs_context *ctx, char *const argv[], const struct pgs_err *trouble)
{
	pgs_say(ctx, PGS_WARNING, "%s got only the sample profile: %s",
		passes_value_after(argv, "-main-file-name"), pgs_err_message(trouble));
}

static struct pgs_err *compile(const struct pgs_context *ctx, const char *path, char *const argv[],
			       int *status)
{
	AUTO(pgs_err_freep) struct pgs_err *trouble = write_counts(ctx, path, argv);
	TRY(shell_check_signals());
	AUTO_VEC pgs_text_list command = { 0 };
	TRY_ALLOC(add_plain(&command, argv, trouble));
	TRY_ALLOC(trouble ||
		  (passes_add_words(&command, for_both) && passes_add_words(&command, for_second) &&
		   add_plugin_arguments(&command, argv)));
	TRY_ALLOC(pgs_vec_push(&command, NULL));
	TRY(program_run_openly(command.at, status));
	if (trouble && !*status)
		warn(ctx, argv, trouble);
	return NULL;
}

struct pgs_err *wrap_clang(const struct pgs_context *ctx, char **argv, int *status)
{
	/* The driver puts a long command into a file. */
	int argc = countargv(argv);
	expandargv(&argc, &argv);
	const char *profile = value_of(argv, SAMPLES);
	if (profile && can_take_counts(argv)) {
		AUTO(pgs_err_freep)
		struct pgs_err *err = passes_run(ctx, compile, profile, argv, status);
		if (!err)
			return NULL;
		warn(ctx, argv, err);
	}
	AUTO_VEC pgs_text_list command = { 0 };
	TRY_ALLOC(add_plain(&command, argv, true) && pgs_vec_push(&command, NULL));
	execvp(command.at[0], (char *const *)command.at);
	return pgs_err_errno("cannot run %s", argv[0]);
}
