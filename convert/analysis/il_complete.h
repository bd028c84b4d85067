/* Brings methods with block counts and methods with edge counts to one form, through their IL. */
#pragma once

#include "analysis/il_method.h"

enum pgs_il_form {
	PGS_IL_COUNTED_EDGES, /* those that the JIT would instrument, and no blocks */
	PGS_IL_REPAIRED_EDGES, /* the same, made to conserve flow where they did not */
	PGS_IL_ALL_COUNTS, /* every block, and every arm of every branch */
};

/*
 * Makes a copy of a method that is in no profile, with its hashes and with counts in that form.
 * Without IL that fits its counts, `out->key.module` is NULL. Always free `out->elements`.
 */
MUST_CHECK struct pgs_err *pgs_il_complete(struct pgs_assemblies *assemblies,
					   const struct pgs_function *function,
					   enum pgs_il_form form, struct pgs_function *out);
