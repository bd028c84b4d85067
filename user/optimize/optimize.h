/* Builds, records, builds again with the profile, times the builds, and leaves the faster in place.
 */
#pragma once

#include "base/pool.h"
#include "formats/format.h"
#include "timing/timing.h"

#define OPTIMIZE_MAX_RECIPES 4

struct optimize_options {
	const char *build, *run; /* shell commands */
	const char *train; /* the command to record; NULL: `run` */
	const char *mode; /* of the recording; NULL: the best */
	PGS_VEC(char *) inputs; /* profiles, in place of a recording */
	const char *output; /* NULL: named after the program */
	const char *recording; /* where to keep it, or NULL */
	bool all_recipes, as_root, verbose;
	struct timing_options timing;
	/* Is shown the profile, and how it is converted, while the plain build is in place. */
	struct pgs_err *(*on_profile)(void *data, const struct pgs_context *ctx,
				      struct pgs_profile *profile, const struct pgs_format *format);
	void *data;
};

/* A way to convert the profile. `pgoscope flags` serves the result of any. */
struct recipe {
	const char *name; /* the options of convert that it stands for */
	const char *format;
	bool no_inline_marks;
};

struct setting {
	const char *name, *value;
};

struct settings {
	struct setting *at;
	size_t n, cap;
};

/* Its strings lie in the pool. */
struct optimize_result {
	struct pgs_pool pool;
	const char *program, *family; /* the hottest file that the build made, and its compiler */
	struct trial {
		const struct recipe *recipe;
		struct timing_verdict verdict;
	} trials[OPTIMIZE_MAX_RECIPES], best; /* the best of several was timed afresh */
	size_t trial_count;
	const char *profile; /* the one that the build in place uses; NULL for the plain build */
	const char *unproven; /* where it is kept after a tie, or NULL */
	struct settings settings; /* for the next build; none without a profile */
	enum { OUTPUT_SAME, OUTPUT_VARIES, OUTPUT_DIFFERS } output; /* of the runs */
};

/* Under sudo, this process becomes the caller. Call optimize_result_fini() also after a failure. */
MUST_CHECK struct pgs_err *optimize(struct pgs_context *ctx, const struct optimize_options *options,
				    struct optimize_result *out);
void optimize_result_fini(struct optimize_result *result);
