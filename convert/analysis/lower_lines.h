/* How often a source position ran, given the machine blocks that hold its instructions. */
#pragma once

#include "analysis/native.h"

/* How well an instruction's position tells where that line's own code is. */
enum pgs_evidence {
	PGS_EVIDENCE_STRAY, /* frame set-up, padding, plain jumps, or a position merely inherited */
	PGS_EVIDENCE_MOVED, /* of the line, but perhaps hoisted or sunk */
	PGS_EVIDENCE_STATEMENT,
};

/* One instruction of a source position. */
struct pgs_sighting {
	struct pgs_function *function;
	uint64_t offset;
	uint64_t count;
	uint64_t calls; /* the sum of its call targets */
	uint32_t block, copy, duplication;
	enum pgs_evidence evidence;
	bool branches; /* it is a conditional branch */
};

typedef PGS_VEC(struct pgs_sighting) pgs_sightings;

/*
 * Adds a BLOCK element for each position that was seen in `code`, and reorders the sightings.
 * Without `code` there is no flow graph to go by, and a position takes its highest count.
 */
MUST_CHECK struct pgs_err *pgs_count_lines(const struct pgs_native_function *code,
					   pgs_sightings *sightings, enum pgs_layer layer);
