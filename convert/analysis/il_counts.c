#include "analysis/il_counts.h"

#include "analysis/infer.h"

struct keyed_edge {
	uint64_t from, target;
	struct pgs_il_edge *edge;
};

/* A switch can have very many edges, so they are not searched in turn. */
static bool index_edges(const struct pgs_il_graph *graph, struct pgs_table *index)
{
	pgs_vec_each(edge, &graph->edges) {
		struct keyed_edge key = { graph->blocks.at[edge->from].start,
					  pgs_il_edge_target(graph, edge), edge };
		struct keyed_edge *entry = pgs_table_put(index, &key);
		if (!entry)
			return false;
		entry->edge = edge;
	}
	return true;
}

static struct pgs_il_edge *edge_between(const struct pgs_table *index, uint64_t from,
					uint64_t target)
{
	const struct keyed_edge *entry =
		pgs_table_find(index, &(struct keyed_edge){ from, target, NULL });
	return entry ? entry->edge : NULL;
}

struct pgs_err *pgs_il_solve(struct pgs_il_graph *graph, const struct pgs_il_sightings *edges,
			     struct pgs_il_solution *out)
{
	*out = (struct pgs_il_solution){ 0 };
	AUTO(pgs_table_fini) struct pgs_table index = PGS_TABLE(struct keyed_edge, edge);
	AUTO_FREE uint64_t *inflow = calloc(graph->blocks.n, sizeof(*inflow));
	TRY_ALLOC(inflow && index_edges(graph, &index));
	pgs_vec_each(block, &graph->blocks)
		block->count = 0;
	pgs_vec_each(edge, &graph->edges)
		edge->count = 0;
	pgs_vec_each(seen, edges) {
		struct pgs_il_edge *edge = edge_between(&index, seen->offset, seen->target);
		if (!edge || !edge->counted) {
			out->misfits++;
			continue;
		}
		struct pgs_il_block *from = &graph->blocks.at[edge->from];
		edge->count = pgs_sat_add(edge->count, seen->count);
		from->count = pgs_sat_add(from->count, seen->count);
		inflow[edge->to] = pgs_sat_add(inflow[edge->to], seen->count);
	}
	/* From the leaves up: a block's tree edge brings whatever else leaves the block. */
	for (size_t i = graph->tree.n; i--;) {
		struct pgs_il_edge *edge = &graph->edges.at[graph->tree.at[i]];
		struct pgs_il_block *from = &graph->blocks.at[edge->from],
				    *to = &graph->blocks.at[edge->to];
		uint64_t count = PGS_MAX(to->count, inflow[edge->to]);
		to->count = count;
		edge->count = count - inflow[edge->to];
		from->count = pgs_sat_add(from->count, edge->count);
	}
	return NULL;
}

static bool make_flow_graph(const struct pgs_il_graph *graph, struct pgs_graph *flow)
{
	bool ok = pgs_graph_add_node(flow, (struct pgs_node){ 0 });
	pgs_vec_each(block, &graph->blocks)
		ok = ok && pgs_graph_add_node(flow, (struct pgs_node){ .offset = block->start });
	pgs_vec_each(edge, &graph->edges) {
		uint32_t to = edge->kind == PGS_IL_EDGE_EXIT ? PGS_OUTSIDE : edge->to + 1;
		ok = ok && pgs_graph_add_link(
				   flow, (struct pgs_link){ .from = edge->from + 1, .to = to });
	}
	for (uint32_t node = 1; ok && node <= graph->blocks.n; node++) {
		const struct pgs_il_block *block = &graph->blocks.at[node - 1];
		struct pgs_link in = { .to = node,
				       .kind = node > 1 ? PGS_LINK_SIDE : PGS_LINK_PLAIN,
				       .unlikely = node > 1 };
		struct pgs_link thrown = { .from = node, .kind = PGS_LINK_THROW, .unlikely = true };
		ok = (!block->is_root || pgs_graph_add_link(flow, in)) &&
		     (block->edge_count || pgs_graph_add_link(flow, thrown));
	}
	return ok;
}

struct pgs_err *pgs_il_flow_graph(const struct pgs_il_graph *graph,
				  const struct pgs_il_sightings *seen, struct pgs_graph *flow)
{
	AUTO(pgs_table_fini) struct pgs_table index = PGS_TABLE(struct keyed_edge, edge);
	TRY_ALLOC(make_flow_graph(graph, flow) && index_edges(graph, &index));
	pgs_vec_each(one, seen) {
		const struct pgs_il_block *from = pgs_il_block_at(graph, one->offset);
		const struct pgs_il_block *to = pgs_il_block_at(graph, one->target);
		const struct pgs_il_edge *edge =
			from && to ? edge_between(&index, from->start, to->start) : NULL;
		if (from && one->target == PGS_IL_NO_TARGET) {
			struct pgs_node *node = &flow->nodes.at[from - graph->blocks.at + 1];
			node->count = pgs_sat_add(node->count, one->count);
			node->exposure = 1;
		} else if (edge) {
			struct pgs_link *link = &flow->links.at[edge - graph->edges.at];
			link->count = pgs_sat_add(link->count, one->count);
			link->measured = true;
		}
	}
	/* A finally handler runs with no exception, and no edge leads to it. */
	pgs_vec_each(link, &flow->links) {
		if (link->kind == PGS_LINK_SIDE && flow->nodes.at[link->to].count)
			link->unlikely = false;
	}
	return NULL;
}

struct pgs_err *pgs_il_infer(struct pgs_il_graph *graph, const struct pgs_il_sightings *seen)
{
	AUTO(pgs_graph_fini) struct pgs_graph flow = { 0 };
	TRY(pgs_il_flow_graph(graph, seen, &flow));
	TRY(pgs_graph_repair(&flow));
	for (size_t i = 0; i < graph->blocks.n; i++)
		graph->blocks.at[i].count = flow.nodes.at[i + 1].count;
	for (size_t i = 0; i < graph->edges.n; i++)
		graph->edges.at[i].count = flow.links.at[i].count;
	return NULL;
}
