/* Finds the counts of a unit's functions, and of the calls that it has inlined, in a profile. */
#pragma once

#include "formats/unit/unit.h"
#include "prepare/releases/outline.h"
#include "profile/profile.h"

typedef PGS_VEC(const struct pgs_function *) pgs_unit_instances;

/* All that the profile has under one name. */
struct pgs_unit_record {
	const char *name; /* in the unit's pool */
	pgs_unit_instances instances; /* the function's own record, and where it was inlined */
	PGS_VEC(struct pgs_unit_function *)
	functions; /* several if the unit makes versions of it */
	uint64_t calls;
	uint32_t last_line; /* an offset */
	struct pgs_outline code; /* as the unit has it */
	struct pgs_alignment lines; /* from the profile's to the unit's */
	bool rewritten;
	bool split; /* its own record has the rest of instances that hold only its start */
};

struct pgs_unit_records {
	struct pgs_unit *unit;
	struct pgs_table by_name;
	struct pgs_table beginnings; /* the lines at which statements begin */
	uint64_t peak; /* the highest count of a line */
};

/* What speaks for one frame. */
struct pgs_unit_source {
	const struct pgs_unit_record *record; /* NULL if nothing does */
	pgs_unit_instances instances;
	double scale;
	const void *call; /* stands for its call in the profile */
	uint32_t caller, call_line; /* a frame, and an offset in that */
	bool shared; /* its counts are of other frames too */
	bool borrowed; /* from the callee's own record, as the recorded build made a real call */
};

typedef PGS_VEC(struct pgs_unit_source) pgs_unit_sources;

/*
 * `module` is an exported one, and must outlive the result.
 * Call pgs_unit_records_fini() also after a failure.
 */
MUST_CHECK struct pgs_err *pgs_unit_records_init(struct pgs_unit_records *records,
						 const struct pgs_module *module,
						 struct pgs_unit *unit);
/* Once the unit's functions have their frames. */
MUST_CHECK struct pgs_err *pgs_unit_records_align(struct pgs_unit_records *records);
void pgs_unit_records_fini(struct pgs_unit_records *records);
/* NULL if the profile lacks it. */
struct pgs_unit_record *pgs_unit_record_of(const struct pgs_unit_records *records,
					   const char *name);

/* The line offset in the unit of an offset in the profile, or PGS_LINE_LOST. */
uint32_t pgs_unit_line_now(const struct pgs_unit_record *record, uint64_t offset);
/* Equal for the names that one callee may have, such as the variants of a constructor. */
uint64_t pgs_unit_callee_key(const char *name);

/*
 * One for each frame, for some instances of the function. Call
 * pgs_unit_sources_fini() also after a failure.
 */
MUST_CHECK struct pgs_err *pgs_unit_find_sources(const struct pgs_unit_records *records,
						 const struct pgs_unit_function *function,
						 const pgs_unit_instances *instances,
						 pgs_unit_sources *out);
void pgs_unit_sources_fini(pgs_unit_sources *sources);
