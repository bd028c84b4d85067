/*
 * Coverage data says where a function's body opens, and compilers count lines from its name. This
 * finds that line: in the DWARF of the binaries that the user named, or else in the source file.
 */
#pragma once

#include "formats/format.h"

/*
 * The modules of the functions whose declaration was found, and of the others. The line in the key
 * of such another is that of its brace, so its counts still have their absolute lines.
 */
#define PGS_COVERAGE_MODULE "coverage"
#define PGS_COVERAGE_BY_BRACE_MODULE "coverage-by-brace"

struct pgs_declarations {
	const struct pgs_context *ctx;
	struct pgs_profile *profile;
	struct pgs_pool pool;
	struct pgs_table from_dwarf, sources;
	size_t not_found;
	const char *first_not_found;
};

/* Call pgs_declarations_fini() also after a failure. */
MUST_CHECK struct pgs_err *pgs_declarations_init(struct pgs_declarations *declarations,
						 const struct pgs_context *ctx,
						 struct pgs_profile *profile);
void pgs_declarations_fini(struct pgs_declarations *declarations);

/* Adds the function to the profile. `name` is as the coverage data has it. */
MUST_CHECK struct pgs_err *pgs_declare(struct pgs_declarations *declarations, const char *name,
				       const char *file, uint64_t brace_line,
				       struct pgs_function **out);
/* Warns of the functions whose declaration was not found. */
void pgs_declarations_report(const struct pgs_declarations *declarations, const char *input);
