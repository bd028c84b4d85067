#include "analysis/il_spread.h"

#define MAX_REGION_BLOCKS 64

struct facts {
	uint32_t earliest_source, latest_source;
	bool seen;
};

/* The block where all paths from `fork` meet, if they only go forward and unseen; or 0. */
static uint32_t meeting_point(const struct pgs_il_graph *graph, const struct facts *facts,
			      uint32_t fork)
{
	uint32_t end = fork + 1;
	for (uint32_t i = fork; i < end; i++) {
		const struct pgs_il_block *block = &graph->blocks.at[i];
		if (!block->edge_count || i - fork > MAX_REGION_BLOCKS)
			return 0;
		if (i > fork && (facts[i].seen || block->is_root ||
				 facts[i].earliest_source < fork || facts[i].latest_source >= i))
			return 0;
		pgs_il_each_edge(edge, graph, block)
		{
			if (edge->kind != PGS_IL_EDGE_PLAIN || edge->to <= i)
				return 0;
			end = PGS_MAX(end, edge->to);
		}
	}
	return end;
}

static void split_evenly(struct pgs_il_graph *graph, uint32_t fork, uint32_t end)
{
	for (uint32_t i = fork + 1; i < end; i++)
		graph->blocks.at[i].count = 0;
	for (uint32_t i = fork; i < end; i++) {
		const struct pgs_il_block *block = &graph->blocks.at[i];
		uint64_t left = block->count, ways = block->edge_count;
		pgs_il_each_edge(edge, graph, block)
		{
			edge->count = left / ways--;
			left -= edge->count;
			if (edge->to < end)
				graph->blocks.at[edge->to].count += edge->count;
		}
	}
}

struct pgs_err *pgs_il_spread(struct pgs_il_graph *graph, const struct pgs_il_sightings *seen)
{
	AUTO_FREE struct facts *facts = calloc(graph->blocks.n, sizeof(*facts));
	TRY_ALLOC(facts);
	for (size_t i = 0; i < graph->blocks.n; i++)
		facts[i].earliest_source = UINT32_MAX;
	pgs_vec_each(edge, &graph->edges) {
		struct facts *to = &facts[edge->to];
		to->earliest_source = PGS_MIN(to->earliest_source, edge->from);
		to->latest_source = PGS_MAX(to->latest_source, edge->from);
	}
	pgs_vec_each(one, seen) {
		const struct pgs_il_block *block = pgs_il_block_at(graph, one->offset);
		if (block)
			facts[block - graph->blocks.at].seen = true;
	}
	for (uint32_t i = 0; i < graph->blocks.n;) {
		uint32_t end = meeting_point(graph, facts, i);
		if (end)
			split_evenly(graph, i, end);
		i = end ?: i + 1;
	}
	return NULL;
}
