/*
 * Each measured count is taken as a Poisson observation, and the solver finds the conserving counts
 * under which the observations are likeliest. Moving a count c to x then costs |1 - c/x| at the
 * margin, which a ladder of parallel arcs approximates. That cost depends only on the relative
 * change, so the arms of a branch rise and fall together.
 */
#include "analysis/infer.h"

#include "analysis/flow_solver.h"

#include <math.h>

#define COST_SCALE 256
#define UNLIKELY_COST (16 * COST_SCALE)
/* Keeps costs within 32 bits. */
#define MAX_EXPOSURE 4096
/* A branch's arms say more than a block's count, which suffers from where traces start and end. */
#define LINK_EXPOSURE 2
/* Each further round aims the arms of a branch at their measured shares of its new count. */
#define PROBABILITY_ROUNDS 8
#define DEDUCTION_PASSES 8

/* The rungs of the ladder, as ratios of the new count to the old or the reverse. */
static const double rungs[] = { 1, 1.02, 1.06, 1.15, 1.35, 1.8, 3, 8 };

/* The solver's node 2n is where flow enters node n, and 2n + 1 is where it leaves. */
struct network {
	int64_t *supplies;
	pgs_arcs arcs;
	PGS_VEC(size_t) first_arcs; /* of each node, then of each link, then the end */
	bool timed;
	unsigned shift; /* keeps sums within the solver's range */
};

static void network_fini(struct network *network)
{
	free(network->supplies);
	pgs_vec_fini(&network->arcs);
	pgs_vec_fini(&network->first_arcs);
}

static bool add_arc(struct network *network, uint32_t from, uint32_t to, int64_t capacity,
		    double cost)
{
	return capacity <= 0 || pgs_vec_push(&network->arcs, (struct pgs_arc){ from, to, capacity,
									       (int32_t)cost, 0 });
}

/* A stall can make a timer's count any number of times too high, so it falls as cheaply as it
 * rises. */
static double fall_cost(const struct network *network, double ratio)
{
	if (network->timed)
		return isinf(ratio) ? 1.5 : 1 - 1 / ratio;
	return fmin(ratio - 1, rungs[ARRAY_SIZE(rungs) - 1]);
}

/* Arcs along `from` and `to` raise the count, and those against them lower it. */
static bool add_ladder(struct network *network, uint32_t from, uint32_t to, uint64_t measured,
		       uint32_t exposure, double free_cost)
{
	int64_t count = (int64_t)(measured >> network->shift), high = count, low = count;
	double scale = COST_SCALE * (double)PGS_MIN(exposure, MAX_EXPOSURE);
	network->supplies[from] -= count;
	network->supplies[to] += count;
	bool ok = pgs_vec_push(&network->first_arcs, network->arcs.n);
	for (size_t i = 1; i < ARRAY_SIZE(rungs); i++) {
		double middle = (rungs[i - 1] + rungs[i]) / 2;
		int64_t higher = PGS_MAX((int64_t)((double)count * rungs[i]), high);
		int64_t lower = PGS_MIN((int64_t)((double)count / rungs[i]), low);
		ok = ok && add_arc(network, from, to, higher - high, scale * (1 - 1 / middle)) &&
		     add_arc(network, to, from, low - lower, scale * fall_cost(network, middle));
		high = higher;
		low = lower;
	}
	return ok && add_arc(network, from, to, PGS_UNBOUNDED, scale + free_cost) &&
	       add_arc(network, to, from, low, scale * fall_cost(network, INFINITY));
}

static uint64_t solved(const struct network *network, size_t ladder, uint32_t from, uint64_t start)
{
	int64_t count = (int64_t)(start >> network->shift);
	for (size_t i = network->first_arcs.at[ladder]; i < network->first_arcs.at[ladder + 1];
	     i++) {
		const struct pgs_arc *arc = &network->arcs.at[i];
		count += arc->from == from ? arc->flow : -arc->flow;
	}
	return pgs_sat_mul((uint64_t)count, 1ULL << network->shift);
}

static unsigned shift_for(const struct pgs_graph *graph)
{
	unsigned __int128 sum = 0;
	pgs_vec_each(node, &graph->nodes)
		sum += node->count;
	pgs_vec_each(link, &graph->links)
		sum += link->count;
	unsigned shift = 0;
	while (sum >> shift >= 1ULL << 52)
		shift++;
	return shift;
}

/* With `judging`, links that were not measured cost nothing, however unlikely they are. */
static struct pgs_err *conserve(struct pgs_graph *graph, bool judging)
{
	pgs_vec_each(node, &graph->nodes)
		node->count = node->exposure ? node->count : 0;
	pgs_vec_each(link, &graph->links)
		link->count = link->measured ? link->count : 0;
	AUTO(network_fini)
	struct network network = { .timed = graph->timed, .shift = shift_for(graph) };
	uint32_t n = (uint32_t)graph->nodes.n;
	TRY_ALLOC(network.supplies = calloc(2 * (size_t)n + 1, sizeof(int64_t)));
	for (uint32_t i = 0; i < n; i++)
		TRY_ALLOC(add_ladder(&network, 2 * i, 2 * i + 1, graph->nodes.at[i].count,
				     graph->nodes.at[i].exposure, 0));
	pgs_vec_each(link, &graph->links) {
		double cost = link->unlikely && !judging ? UNLIKELY_COST : 0;
		TRY_ALLOC(add_ladder(&network, 2 * link->from + 1, 2 * link->to, link->count,
				     link->measured ? LINK_EXPOSURE : 0, cost));
	}
	TRY_ALLOC(pgs_vec_push(&network.first_arcs, network.arcs.n));
	TRY(pgs_min_cost_flow(network.supplies, 2 * n, &network.arcs));
	for (uint32_t i = 0; i < n; i++)
		graph->nodes.at[i].count = solved(&network, i, 2 * i, graph->nodes.at[i].count);
	size_t ladder = n;
	pgs_vec_each(link, &graph->links)
		link->count = solved(&network, ladder++, 2 * link->from + 1, link->count);
	return NULL;
}

/* Counts the one link on a side of a node that lacks a count, if there is just one. */
static bool deduce_at(struct pgs_graph *graph, uint32_t index, bool outward)
{
	const struct pgs_node *node = &graph->nodes.at[index];
	struct pgs_link *open = NULL;
	uint64_t known = 0;
	for (struct pgs_link *link =
		     pgs_graph_link(graph, outward ? node->first_out : node->first_in);
	     link; link = pgs_graph_link(graph, outward ? link->next_out : link->next_in)) {
		if (link->measured)
			known = pgs_sat_add(known, link->count);
		else if (open && node->count)
			return false;
		else
			open = link;
	}
	if (!open || !node->exposure)
		return false;
	open->count = node->count - PGS_MIN(known, node->count);
	open->measured = true;
	return true;
}

struct pgs_err *pgs_graph_complete(struct pgs_graph *graph)
{
	AUTO(pgs_graph_fini) struct pgs_graph work = { 0 };
	TRY_ALLOC(pgs_graph_copy(&work, graph));
	/* What a neighbour settles is taken from it, so that a fault shows where it is. */
	bool progress = true, open = false;
	for (int pass = 0; progress && pass < DEDUCTION_PASSES; pass++) {
		progress = false;
		for (uint32_t i = 0; i < work.nodes.n; i++)
			progress |= deduce_at(&work, i, true);
		for (uint32_t i = 0; i < work.nodes.n; i++)
			progress |= deduce_at(&work, i, false);
	}
	for (size_t i = 0; i < work.links.n; i++) {
		graph->links.at[i].count = work.links.at[i].count;
		open |= !work.links.at[i].measured;
	}
	if (open && work.nodes.n <= PGS_MAX_INFERRED_NODES)
		TRY(conserve(&work, true));
	for (size_t i = 0; i < work.links.n; i++) {
		if (!work.links.at[i].measured)
			graph->links.at[i].count = work.links.at[i].count;
	}
	return NULL;
}

/* Shares what leaves each node by measured links as `measured` does. False if nothing moves. */
static bool restore_probabilities(struct pgs_graph *graph, const struct pgs_graph *measured)
{
	bool moved = false;
	for (uint32_t node = PGS_OUTSIDE + 1; node < graph->nodes.n; node++) {
		uint64_t was = 0, is = 0;
		pgs_each_out(link, graph, node) {
			if (!link->measured)
				continue;
			was = pgs_sat_add(was, measured->links.at[link - graph->links.at].count);
			is = pgs_sat_add(is, link->count);
		}
		pgs_each_out(link, graph, node) {
			if (!link->measured || !was)
				continue;
			uint64_t aim = pgs_scale(measured->links.at[link - graph->links.at].count,
						 is, was);
			moved |= aim != link->count;
			link->count = aim;
		}
	}
	return moved;
}

/* A breadth-first tree from or to the outside, which takes unlikely links last. */
static void span(const struct pgs_graph *graph, bool forward, uint32_t *queue, uint32_t *via)
{
	for (size_t i = 0; i < graph->nodes.n; i++)
		via[i] = PGS_NO_LINK;
	size_t end = 0;
	queue[end++] = PGS_OUTSIDE;
	for (int desperate = 0; desperate <= 1; desperate++) {
		for (size_t next = 0; next < end; next++) {
			const struct pgs_node *node = &graph->nodes.at[queue[next]];
			for (uint32_t i = forward ? node->first_out : node->first_in;
			     i != PGS_NO_LINK;) {
				const struct pgs_link *link = &graph->links.at[i];
				uint32_t other = forward ? link->to : link->from;
				if (other != PGS_OUTSIDE && via[other] == PGS_NO_LINK &&
				    (desperate || !link->unlikely))
					via[queue[end++] = other] = i;
				i = forward ? link->next_out : link->next_in;
			}
		}
	}
}

static void mark_reached(const struct pgs_graph *graph, uint32_t start, uint32_t *stack,
			 bool *reached)
{
	size_t depth = 0;
	reached[stack[depth++] = start] = true;
	while (depth) {
		uint32_t node = stack[--depth];
		pgs_each_out(link, graph, node) {
			if (link->count && !reached[link->to])
				reached[stack[depth++] = link->to] = true;
		}
	}
}

static void add_one_along(struct pgs_graph *graph, uint32_t node, const uint32_t *via, bool forward)
{
	while (node != PGS_OUTSIDE) {
		struct pgs_link *link = &graph->links.at[via[node]];
		link->count = pgs_sat_add(link->count, 1);
		node = forward ? link->from : link->to;
	}
}

/*
 * A loop conserves flow all by itself, but a compiler drops counts that no entry leads to. And what
 * was seen to run, however unlikely, must not pass for code that never does.
 */
static struct pgs_err *join_islands(struct pgs_graph *graph, const struct pgs_graph *measured)
{
	size_t n = graph->nodes.n;
	AUTO_FREE uint32_t *queue = calloc(3 * n, sizeof(*queue));
	AUTO_FREE bool *reached = calloc(n, sizeof(*reached));
	TRY_ALLOC(queue && reached);
	uint32_t *way_in = queue + n, *way_out = queue + 2 * n;
	span(graph, true, queue, way_in);
	span(graph, false, queue, way_out);
	mark_reached(graph, PGS_OUTSIDE, queue, reached);
	for (uint32_t node = 0; node < n; node++) {
		bool ran = graph->nodes.at[node].count || measured->nodes.at[node].count;
		if (reached[node] || !ran || way_in[node] == PGS_NO_LINK ||
		    way_out[node] == PGS_NO_LINK)
			continue;
		add_one_along(graph, node, way_in, true);
		add_one_along(graph, node, way_out, false);
		mark_reached(graph, node, queue, reached);
	}
	for (uint32_t node = 0; node < n; node++)
		graph->nodes.at[node].count = pgs_graph_inflow(graph, node);
	return NULL;
}

struct pgs_err *pgs_graph_repair(struct pgs_graph *graph)
{
	if (graph->nodes.n > PGS_MAX_INFERRED_NODES)
		return pgs_errf(PGS_ELIMIT, "it has %zu blocks, and inference stops at %d",
				graph->nodes.n, PGS_MAX_INFERRED_NODES);
	struct pgs_imbalance worst;
	AUTO(pgs_graph_fini) struct pgs_graph measured = { 0 };
	TRY_ALLOC(pgs_graph_copy(&measured, graph));
	measured.unit = 0;
	TRY(pgs_graph_complete(&measured));
	/* Where the counts fit already, even an unlikely link was really taken. */
	bool fits = pgs_graph_consistent(&measured, 0, &worst);
	for (size_t i = 0; fits && i < graph->links.n; i++)
		graph->links.at[i].unlikely &= !measured.links.at[i].count;
	TRY(conserve(graph, false));
	size_t rounds = PGS_MIN(PROBABILITY_ROUNDS, PGS_MAX_INFERRED_NODES / 2 / graph->nodes.n);
	for (size_t i = 0; i < rounds && restore_probabilities(graph, &measured); i++)
		TRY(conserve(graph, false));
	return join_islands(graph, &measured);
}
