/* For ir.c: the numbered metadata at the end of a module, which its instructions refer to. */
#pragma once

#include "formats/llvm/profdata/ir.h"

#define PGS_IR_NOWHERE UINT32_MAX

/* A location, a scope, or the two weights of __builtin_expect. */
struct pgs_ir_node {
	const char *name; /* of a subprogram */
	uint32_t line, discriminator;
	uint32_t scope, inlined_at;
	uint32_t weights[2];
};

struct pgs_ir_hint {
	size_t function;
	uint32_t block, weights;
};

struct pgs_ir_metadata {
	PGS_VEC(struct pgs_ir_node) nodes;
	PGS_VEC(struct pgs_ir_hint) hints;
};

/* A name that may be quoted; moves *text past it. NULL when memory runs out. */
const char *pgs_ir_scan_name(struct pgs_pool *pool, const char **text);
/* PGS_IR_NOWHERE if there is none. */
uint32_t pgs_ir_number_after(const char *text, const char *key);

/* The line begins with the node's number. */
MUST_CHECK struct pgs_err *pgs_ir_read_metadata(struct pgs_ir_metadata *metadata,
						struct pgs_pool *pool, const char *line);
/*
 * Gives the functions their frames, and the arcs their guesses. Until then, the line of a statement
 * is the number of its location.
 */
MUST_CHECK struct pgs_err *pgs_ir_apply_metadata(const struct pgs_ir_metadata *metadata,
						 struct pgs_unit *unit);
void pgs_ir_metadata_fini(struct pgs_ir_metadata *metadata);
