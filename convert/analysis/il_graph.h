/* The flow graph of a method's IL, as the JIT sees it when it places its counters. */
#pragma once

#include "binary/assembly/body.h"

struct pgs_il_block {
	uint64_t start;
	uint32_t last_opcode;
	uint32_t first_edge, edge_count;
	bool is_root; /* the entry, a handler or a filter */
	uint64_t count;
};

enum pgs_il_edge_kind {
	PGS_IL_EDGE_PLAIN,
	PGS_IL_EDGE_EXIT, /* stands for a return or the end of a handler, and leads back to its root
			   */
};

struct pgs_il_edge {
	uint32_t from, to; /* indexes of blocks */
	enum pgs_il_edge_kind kind;
	bool counted; /* it is outside the JIT's spanning tree, so profiles hold it */
	uint64_t count;
};

struct pgs_il_graph {
	PGS_VEC(struct pgs_il_block) blocks; /* by offset */
	PGS_VEC(struct pgs_il_edge)
	edges; /* by block; none is repeated, and dead blocks have none */
	PGS_VEC(uint32_t) tree; /* indexes of the edges that are not counted, parents first */
	uint32_t size, entry_key;
};

/* Call pgs_il_graph_fini() even if it fails. */
MUST_CHECK struct pgs_err *pgs_il_graph_build(const struct pgs_il_body *body,
					      struct pgs_il_graph *out);
void pgs_il_graph_fini(struct pgs_il_graph *graph);

/* The block that holds an offset; NULL past the end. */
struct pgs_il_block *pgs_il_block_at(const struct pgs_il_graph *graph, uint64_t offset);
/* An edge's target as profiles give it: an offset, or the number of a block that the JIT adds. */
uint64_t pgs_il_edge_target(const struct pgs_il_graph *graph, const struct pgs_il_edge *edge);

#define pgs_il_each_edge(edge, graph, block)                                               \
	for (struct pgs_il_edge *edge =                                                    \
		     (block)->edge_count ? &(graph)->edges.at[(block)->first_edge] : NULL; \
	     edge && edge < &(graph)->edges.at[(block)->first_edge + (block)->edge_count]; edge++)
