/*
 * The code that one process compiled at run time, from its perf map or its jitdump. It lies above
 * the process's mappings, so mapping a page again does not erase the methods in it. A zeroed table
 * is empty.
 */
#pragma once

#include "base/input.h"
#include "samples/address_space.h"
#include "samples/counts.h"

#define PGS_JIT_MODULE "[jit]"

struct pgs_jit_symbols {
	PGS_VEC(struct pgs_jit_method *) methods;
	size_t placed; /* how many have come to exist; the rest are in the order of their times */
	struct pgs_address_space space;
	struct pgs_pool pool;
};

void pgs_jit_fini(struct pgs_jit_symbols *jit);

/*
 * Each adds the methods in a file, and keeps those before an error. A last entry that is half
 * written is left out.
 */
MUST_CHECK struct pgs_err *pgs_jit_read_map(struct pgs_jit_symbols *jit, struct pgs_input *in);
/* `timed` says that samples bear CLOCK_MONOTONIC; without it, the last method at an address wins.
 */
MUST_CHECK struct pgs_err *pgs_jit_read_dump(struct pgs_jit_symbols *jit, struct pgs_input *in,
					     bool timed);

/* These fail only when memory runs out. */

/* Places the methods that existed at that time, and sets *changed if there are new ones. */
bool pgs_jit_advance(struct pgs_jit_symbols *jit, uint64_t time_ns, bool *changed);
/* Leaves *out alone unless a placed method holds the address. */
bool pgs_jit_locate(struct pgs_jit_symbols *jit, struct pgs_profile *profile,
		    struct pgs_run_addr address, struct pgs_place *out);

/* Whether a mapping of this name has no file on disk, and so may hold compiled code. */
bool pgs_jit_is_anonymous(const char *path);
