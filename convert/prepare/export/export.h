/* What the writers for compilers start from. */
#pragma once

#include "native/account.h"
#include "prepare/choice.h"
#include "prepare/releases/releases.h"

struct pgs_prepared;

/* Compilers keep branch weights in 32 bits, and add some of them up. */
#define PGS_EXPORT_MAX_COUNT (1ULL << 31)
/* Of a loop whose start no sample saw. LLVM assumes the same of endless ones. */
#define PGS_EXPORT_UNSEEN_TRIPS 4096

struct pgs_export {
	struct pgs_profile *profile; /* owns the module */
	/*
	 * Sorted, with one function of each name, and one inlined instance of each name at a call.
	 * Line offsets have 16 bits. All elements are in one layer, with counts equal to weights:
	 * BLOCK, TARGET, TYPE, EDGE, VALUE, SKIPPED, BYSTANDER, OUTCOME, ENTRY, COVERAGE, CHECKSUM,
	 * MARK, and for every function a TOTAL. No count but a total is much above
	 * PGS_EXPORT_MAX_COUNT.
	 */
	struct pgs_module *module;
	bool by_probes; /* and not by lines */
	const struct pgs_module *native; /* the first native module that went in, or NULL */
	struct pgs_binary *binary; /* of that module */
	/* Of each program and library that went in, the newest release's lines as recorded. */
	pgs_module_list parts;
	struct pgs_account account;
	struct pgs_fit fit;
	struct pgs_profile *moved; /* owns the strings of that */
};

/* For prepare.c; writers call pgs_prepared_source(). Call pgs_export_fini() also after a failure.
 */
MUST_CHECK struct pgs_err *pgs_export_source(struct pgs_prepared *prepared, struct pgs_export *out);
void pgs_export_fini(struct pgs_export *export);
/* The count of an exported function's TOTAL, ENTRY or COVERAGE; 0 if it has none. */
uint64_t pgs_export_count(const struct pgs_function *function, enum pgs_kind kind);
/* The checksum of a function by probes. Gives how many it has; several are of several sources. */
size_t pgs_export_checksum(const struct pgs_function *function, uint64_t *out);
/* Whether an exported function was watched, or counted exactly, and never ran. */
bool pgs_export_never_ran(const struct pgs_function *function);

/* Which functions a compiler may be told are cold. Unseen is not cold: that takes evidence. */

struct pgs_cold_names {
	const char **at; /* interned in the exported profile, and each only once */
	size_t n, cap;
};

/*
 * Those that were watched and never ran; those that an input lists as cold; and those that no
 * sample saw, if there are enough samples to show that together they hardly run.
 */
MUST_CHECK struct pgs_err *pgs_export_cold(struct pgs_prepared *prepared,
					   const struct pgs_export *export,
					   struct pgs_cold_names *out);

/* That of its first line that ran. */
uint64_t pgs_export_first_count(const struct pgs_function *function);
/* An inlined instance has no entry count, so its first line or the line of its call stands in. */
uint64_t pgs_export_entries(const struct pgs_function *function);

/* Different functions of one name, such as static ones, which a compiler cannot tell apart. */

/* Whether an inlined instance's counts may be added to the record of its name. */
bool pgs_export_may_outline(const struct pgs_function *inlined);

struct pgs_records {
	struct pgs_function **at;
	size_t n, cap;
};

/*
 * The functions of `module`, but for those that pool several: they get a warning, and the compiler
 * guesses. `outlined` says that its records also hold the counts of inlined instances.
 */
MUST_CHECK struct pgs_err *pgs_export_unambiguous(struct pgs_prepared *prepared,
						  const struct pgs_module *module, bool outlined,
						  struct pgs_records *out);
/* Only warns, for a compiler that takes a function without a record for cold. */
MUST_CHECK struct pgs_err *pgs_export_warn_of_namesakes(struct pgs_prepared *prepared);
