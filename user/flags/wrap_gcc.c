/* The two passes of a compile with a profile in the format gcc-use. */
#include "flags/wrap_gcc.h"

#include "base/text.h"
#include "flags/family.h"
#include "flags/passes.h"
#include "formats/gcc/gcda/gcda.h"
#include "formats/gcc/lines.h"
#include "run/shell.h"

#include <unistd.h>

#define NOTES PASSES_SCRATCH "/notes"
#define DUMP PASSES_SCRATCH "/dump"

/* Without partial training, gcc takes what no sample saw, and all behind it, for dead code. */
static const char *const for_both[] = { ("-fprofile-use=" PASSES_SCRATCH), "-fprofile-correction",
					"-fprofile-partial-training",	   "-Wno-missing-profile",
					"-Wno-error=coverage-mismatch",	   NULL };
static const char *const for_first[] = { "-ftest-coverage",
					 "-fprofile-note=" NOTES,
					 PGS_GCC_DUMP_OPTION "=" DUMP,
					 "-g",
					 "-gstatement-frontiers",
					 "-ginline-points",
					 "-w",
					 NULL };

/* gcc copies a common size by a constant, and warns of that where it is inlined for another. */
static const char *const for_sizes[] = { "-Wno-stringop-overflow", "-Wno-stringop-overread",
					 "-Wno-array-bounds", "-Wno-restrict", NULL };

/* Not the assembler, the linker or the preprocessor. */
static bool is_compiler(char *const argv[])
{
	return passes_has_option(argv, "-dumpbase") && !passes_has_option(argv, "-E") &&
	       !passes_has_option(argv, "--help") && !passes_has_option(argv, "--target-help") &&
	       strcmp(pgs_basename(argv[0]), "lto1") != 0;
}

/* It makes code, and from a source that can be read twice. */
static bool can_take_counts(char *const argv[])
{
	return passes_can_read_twice(argv) && !passes_has_option(argv, "-fsyntax-only") &&
	       !passes_has_option(argv, "--output-pch") &&
	       !passes_has_option(argv, "-fcompare-debug");
}

/* False if it failed. The real compile then says why. */
static struct pgs_err *show_graphs(char *const argv[], bool *shown)
{
	AUTO_VEC pgs_text_list command = { 0 };
	TRY_ALLOC(passes_add_first(&command, (const char *const *)argv) &&
		  passes_add_words(&command, for_both) && passes_add_words(&command, for_first) &&
		  pgs_vec_push(&command, NULL));
	/* gcc closes both before most of its work. */
	const char *const awaited[] = { pgs_basename(NOTES), pgs_basename(DUMP), NULL };
	return program_run_until_written(command.at, PASSES_SCRATCH, awaited, shown);
}

static struct pgs_err *read_unit(struct pgs_unit *unit)
{
	AUTO(pgs_input_freep) struct pgs_input *notes = NULL;
	AUTO(pgs_input_freep) struct pgs_input *dump = NULL;
	struct pgs_cursor bytes;
	TRY(pgs_input_open(NOTES, &notes));
	TRY(pgs_input_rest(notes, &bytes));
	TRY(pgs_wrapf(pgs_gcc_read_notes(bytes, unit), "reading gcc's notes"));
	if (!unit->functions.n)
		return NULL;
	TRY(pgs_input_open(DUMP, &dump));
	TRY(pgs_wrapf(pgs_gcc_read_dump(dump, unit), "reading gcc's dump"));
	if (!unit->counts_path || !pgs_starts_with(unit->counts_path, PASSES_SCRATCH "/"))
		return pgs_errf(PGS_EUNSUPPORTED, "gcc does not say where it looks for counts");
	return NULL;
}

static struct pgs_err *write_counts(const struct pgs_context *ctx, struct pgs_profile *profile,
				    char *const argv[], bool *has_sizes)
{
	/* Those warnings cannot be turned off for other languages, or for a link. */
	AUTO(pgs_unit_fini)
	struct pgs_unit unit = { .takes_sizes = pgs_starts_with(pgs_basename(argv[0]), "cc1") &&
						!passes_has_option(argv, "-flto") };
	AUTO(pgs_buf_fini) struct pgs_buf counts = { 0 };
	TRY(read_unit(&unit));
	if (!unit.functions.n)
		return NULL;
	TRY(pgs_gcda_write(ctx, profile->modules.at[0], &unit, &counts));
	*has_sizes = unit.has_sizes;
	AUTO_FREE char *file = strdup(unit.counts_path);
	TRY_ALLOC(file);
	TRY(flags_make_parents(file));
	return passes_write(file, &counts);
}

/* What gcc can compile must build, so trouble with one unit only costs its counts. */
static struct pgs_err *compile(const struct pgs_context *ctx, const char *path, char *const argv[],
			       int *status)
{
	AUTO(pgs_profile_freep) struct pgs_profile *profile = NULL;
	TRY(pgs_gcc_load_lines(ctx, path, &profile));
	AUTO(pgs_err_freep) struct pgs_err *trouble = NULL;
	bool has_sizes = false;
	if (can_take_counts(argv)) {
		bool shown;
		TRY(show_graphs(argv, &shown));
		trouble = shown ? write_counts(ctx, profile, argv, &has_sizes) :
				  pgs_errf(PGS_EUNSUPPORTED, "gcc did not show its flow graphs");
	}
	if (trouble && pgs_err_code(trouble) == PGS_ENOMEM)
		return TAKE(trouble);
	pgs_profile_free(TAKE(profile));
	TRY(shell_check_signals());
	AUTO_VEC pgs_text_list command = { 0 };
	TRY_ALLOC(passes_add_words(&command, (const char *const *)argv) &&
		  passes_add_words(&command, for_both) &&
		  (!has_sizes || passes_add_words(&command, for_sizes)) &&
		  pgs_vec_push(&command, NULL));
	TRY(program_run_openly(command.at, status));
	if (trouble && !*status)
		pgs_say(ctx, PGS_WARNING,
			"%s got no counts: %s; a profile from 'convert --to gcc' needs no first pass",
			passes_value_after(argv, "-dumpbase"), pgs_err_message(trouble));
	return NULL;
}

struct pgs_err *wrap_gcc(const struct pgs_context *ctx, const char *profile, char *const argv[],
			 int *status)
{
	if (!is_compiler(argv)) {
		execvp(argv[0], argv);
		return pgs_err_errno("cannot run %s", argv[0]);
	}
	return passes_run(ctx, compile, profile, argv, status);
}
