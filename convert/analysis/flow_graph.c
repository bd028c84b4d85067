#include "analysis/flow_graph.h"

#include <math.h>

bool pgs_graph_add_node(struct pgs_graph *graph, struct pgs_node node)
{
	node.first_out = node.first_in = PGS_NO_LINK;
	return pgs_vec_push(&graph->nodes, node);
}

bool pgs_graph_add_link(struct pgs_graph *graph, struct pgs_link link)
{
	struct pgs_node *from = &graph->nodes.at[link.from], *to = &graph->nodes.at[link.to];
	link.next_out = from->first_out;
	link.next_in = to->first_in;
	if (!pgs_vec_push(&graph->links, link))
		return false;
	from->first_out = to->first_in = (uint32_t)graph->links.n - 1;
	return true;
}

bool pgs_graph_copy(struct pgs_graph *to, const struct pgs_graph *from)
{
	to->nodes.n = to->links.n = 0;
	to->unit = from->unit;
	to->timed = from->timed;
	bool ok = true;
	pgs_vec_each(node, &from->nodes)
		ok = ok && pgs_vec_push(&to->nodes, *node);
	pgs_vec_each(link, &from->links)
		ok = ok && pgs_vec_push(&to->links, *link);
	return ok;
}

void pgs_graph_fini(struct pgs_graph *graph)
{
	pgs_vec_fini(&graph->nodes);
	pgs_vec_fini(&graph->links);
}

uint64_t pgs_graph_inflow(const struct pgs_graph *graph, uint32_t node)
{
	uint64_t sum = 0;
	pgs_each_in(link, graph, node)
		sum = pgs_sat_add(sum, link->count);
	return sum;
}

uint64_t pgs_graph_outflow(const struct pgs_graph *graph, uint32_t node)
{
	uint64_t sum = 0;
	pgs_each_out(link, graph, node)
		sum = pgs_sat_add(sum, link->count);
	return sum;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

bool pgs_counts_agree(uint64_t a, uint64_t b, double tolerance, double unit)
{
	double noise = PGS_NOISE_DEVIATIONS * sqrt(unit * ((double)a + (double)b));
	return (double)distance(a, b) <= tolerance * (double)PGS_MAX(a, b) + noise + 1;
}

bool pgs_graph_consistent(const struct pgs_graph *graph, double tolerance,
			  struct pgs_imbalance *worst)
{
	uint64_t worst_gap = 0;
	for (uint32_t i = 0; i < graph->nodes.n; i++) {
		const struct pgs_node *node = &graph->nodes.at[i];
		uint64_t in = pgs_graph_inflow(graph, i), out = pgs_graph_outflow(graph, i);
		uint64_t count = node->exposure ? node->count : out;
		uint64_t gap = PGS_MAX(distance(in, count), distance(out, count));
		if (gap <= worst_gap || (pgs_counts_agree(in, count, tolerance, graph->unit) &&
					 pgs_counts_agree(out, count, tolerance, graph->unit)))
			continue;
		worst_gap = gap;
		*worst = (struct pgs_imbalance){ i, node->offset, in, count, out };
	}
	return !worst_gap;
}
