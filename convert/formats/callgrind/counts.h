/* A callgrind file's counts, summed by address, and their way into the schema. */
#pragma once

#include "formats/format.h"

struct pgs_callgrind_insn {
	uint64_t vaddr;
	uint64_t count, arrivals, departures;
	bool conditional, repeats;
};

struct pgs_callgrind_transfer {
	uint64_t from, to;
	struct pgs_callgrind_object *callee; /* NULL for a jump */
	uint64_t count;
	const char *name; /* of the function called */
	bool conditional;
};

struct pgs_callgrind_object {
	const char *path;
	struct pgs_table insns, transfers;
	struct pgs_binary *binary; /* NULL if it is not at hand */
	struct pgs_function *counts; /* NULL for code that valgrind placed in no file */
};

typedef PGS_VEC(struct pgs_callgrind_object *) pgs_callgrind_objects;

/* Without `jumps`, the file has instruction counts and calls alone. */
MUST_CHECK struct pgs_err *pgs_callgrind_store(const struct pgs_context *ctx,
					       const pgs_callgrind_objects *objects, bool jumps,
					       struct pgs_profile *profile);
