/* LLVM's instrumented profiles. Checked against LLVM 19 and 22. */
#pragma once

#include "formats/import/counters.h"

/* An indirect call that a block map has put in its place, in one instance of a function. */
struct pgs_mapped_call {
	const char *name; /* of the function; interned in the profile */
	struct pgs_function *function;
	uint64_t offset, count;
};

struct pgs_instrprof {
	const struct pgs_context *ctx;
	struct pgs_profile *profile;
	const char *name; /* of the input */
	struct pgs_sampling sampling;
	bool ir, context_sensitive, entry_first, only_coverage;
	bool has_lines; /* entries, lines and branches are in the profile already */
	PGS_VEC(struct pgs_mapped_call) calls; /* by name and offset */
};

/* One receiver type or call target of a site. Sites of each kind are numbered from 0. */
struct pgs_site_value {
	enum pgs_kind kind;
	uint64_t site, count;
	const struct pgs_handle *handle;
};

/* Reads the text form. What has no line is kept by its order in the function, and reported. */
MUST_CHECK struct pgs_err *pgs_instrprof_read_text(struct pgs_instrprof *import,
						   struct pgs_input *in);

/* Takes lines and branch weights from a binary that was built with the profile and a block map. */
MUST_CHECK struct pgs_err *pgs_instrprof_read_block_map(struct pgs_instrprof *import,
							const char *path);
/* Puts the histogram of one site at the one call of the function that ran as often, if any. */
MUST_CHECK struct pgs_err *pgs_instrprof_place(const struct pgs_instrprof *import, const char *name,
					       const struct pgs_site_value *values, size_t n,
					       bool *placed);
