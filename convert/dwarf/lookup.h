/*
 * Under which name, and from which line, a compiler looks up the counts of some code. That is the
 * function as it stood when the compiler read the profile, whatever became of it later.
 */
#pragma once

#include "dwarf/lines.h"
#include "dwarf/scopes.h"

enum pgs_compiler { PGS_COMPILER_LLVM, PGS_COMPILER_GCC, PGS_COMPILER_GO };

/* One compile unit. */
struct pgs_lookup_unit {
	enum pgs_compiler compiler;
	struct pgs_binary *binary;
	const struct pgs_line_table *lines;
	const struct pgs_scopes *scopes;
	struct pgs_table copies; /* where its functions have code of their own; made on first use */
};

struct pgs_lookup {
	const char *name, *uncut_name;
	uint32_t line; /* which offsets count from */
	bool lineless, labelled; /* see struct pgs_frame */
};

/* The function of a scope, which may be an inlined call. The name is interned in `pool`. */
MUST_CHECK struct pgs_err *pgs_lookup_scope(struct pgs_lookup_unit *unit,
					    const struct pgs_scope *scope, struct pgs_pool *pool,
					    struct pgs_lookup *out);
void pgs_lookup_unit_fini(struct pgs_lookup_unit *unit);

/* How much of a symbol's name a compiler looks up: not what cloning, splitting or a PLT added. */
size_t pgs_source_name_length(const char *symbol);
/* How much of a function's name LLVM takes for that of its record. */
size_t pgs_llvm_record_length(const char *name);
/* The mangled name, less its _Z, of the method that a C++ thunk leads to; NULL for any other. */
const char *pgs_behind_thunk(const char *symbol);

/* What it means for a function that control reaches one of its symbols. */
enum pgs_arrival {
	PGS_ARRIVAL_CALL,
	PGS_ARRIVAL_RESUME, /* of a coroutine: an entry, but no call names this code */
	PGS_ARRIVAL_REST, /* of a function whose start gcc may have inlined */
	PGS_ARRIVAL_PIECE, /* some of its blocks, which were moved out of the way */
};

enum pgs_arrival pgs_arrival_at(const char *symbol, const char *function);
