/*
 * Each measured count is taken as a Poisson observation, and the solver finds the conserving counts
 * under which the observations are likeliest. Moving a count c to x then costs |1 - c/x| at the
 * margin, which a ladder of parallel arcs approximates. That cost depends only on the relative
 * change, so the arms of a branch rise and fall together.
 */
#include "cfg/infer.h"

#include "cfg/min_cost.h"

#include <math.h>

#define COST_SCALE 256
#define UNLIKELY_COST (16 * COST_SCALE)
/* Keeps costs within 32 bits. */
#define MAX_EXPOSURE 4096
/* A branch's arms say more than a block's count, which suffers from where traces start and end. */
#define LINK_EXPOSURE 2
#define GUESS_EXPOSURE 0.1
/* Each further round aims the arms of a branch at their measured shares of its new count. */
#define PROBABILITY_ROUNDS 8
#define DEDUCTION_PASSES 8
#define MAX_SPREAD_NODES 64

/* The rungs of the ladder, as ratios of the new count to the old or the reverse. */
static const double rungs[] = { 1, 1.02, 1.06, 1.15, 1.35, 1.8, 3, 8 };

/* The solver's node 2n is where flow enters node n, and 2n + 1 is where it leaves. */
struct network {
	int64_t *supplies;
	pgs_arcs arcs;
	PGS_VEC(size_t) first_arcs; /* of each node, then of each link, then the end */
	bool inflated;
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

/* A count that can be any number of times too high falls as cheaply as it rises. */
static double fall_cost(const struct network *network, double ratio)
{
	if (network->inflated)
		return isinf(ratio) ? 1.5 : 1 - 1 / ratio;
	return fmin(ratio - 1, rungs[ARRAY_SIZE(rungs) - 1]);
}

/* Arcs along `from` and `to` raise the count, and those against them lower it. */
static bool add_ladder(struct network *network, uint32_t from, uint32_t to, uint64_t measured,
		       double exposure, double free_cost)
{
	int64_t count = (int64_t)(measured >> network->shift), high = count, low = count;
	double scale = COST_SCALE * fmin(exposure, MAX_EXPOSURE);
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
	struct network network = { .inflated = graph->inflated, .shift = shift_for(graph) };
	uint32_t n = (uint32_t)graph->nodes.n;
	TRY_ALLOC(network.supplies = calloc(2 * (size_t)n + 1, sizeof(int64_t)));
	for (uint32_t i = 0; i < n; i++)
		TRY_ALLOC(add_ladder(&network, 2 * i, 2 * i + 1, graph->nodes.at[i].count,
				     graph->nodes.at[i].exposure, 0));
	pgs_vec_each(link, &graph->links) {
		double cost = link->unlikely && !judging ? UNLIKELY_COST : 0;
		TRY_ALLOC(add_ladder(
			&network, 2 * link->from + 1, 2 * link->to, link->count,
			link->guessed ? GUESS_EXPOSURE : link->measured * LINK_EXPOSURE, cost));
	}
	TRY_ALLOC(pgs_vec_push(&network.first_arcs, network.arcs.n));
	uint64_t work = 0;
	TRY(pgs_min_cost_flow(network.supplies, 2 * n, &network.arcs, &work));
	graph->work = PGS_MAX(graph->work, work);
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
			if (!link->measured || link->guessed)
				continue;
			was = pgs_sat_add(was, measured->links.at[link - graph->links.at].count);
			is = pgs_sat_add(is, link->count);
		}
		pgs_each_out(link, graph, node) {
			if (!link->measured || link->guessed || !was)
				continue;
			uint64_t aim = pgs_scale(measured->links.at[link - graph->links.at].count,
						 is, was);
			moved |= aim != link->count;
			link->count = aim;
		}
	}
	return moved;
}

/* The ways from the outside to each node, or back. They share most of their links. */
struct ways {
	bool forward;
	size_t n;
	uint32_t *order, *via;
	uint64_t *waiting; /* all but the first arrival at a node wait there for finish_ways() */
	bool *passed;
};

static uint32_t add_to_way(struct pgs_graph *graph, const struct ways *ways, uint32_t node,
			   uint64_t amount)
{
	struct pgs_link *link = &graph->links.at[ways->via[node]];
	link->count = pgs_sat_add(link->count, amount);
	return ways->forward ? link->from : link->to;
}

static void add_along(struct pgs_graph *graph, const struct ways *ways, uint32_t node,
		      uint64_t amount)
{
	for (; node != PGS_OUTSIDE && !ways->passed[node];
	     node = add_to_way(graph, ways, node, amount))
		ways->passed[node] = true;
	ways->waiting[node] = pgs_sat_add(ways->waiting[node], amount);
}

static void finish_ways(struct pgs_graph *graph, const struct ways *ways)
{
	for (size_t i = ways->n; --i;) {
		uint64_t amount = ways->waiting[ways->order[i]];
		uint64_t *next = &ways->waiting[add_to_way(graph, ways, ways->order[i], amount)];
		*next = pgs_sat_add(*next, amount);
	}
}

/*
 * A loop conserves flow all by itself, but a compiler drops counts that no entry leads to. And what
 * was seen to run, however unlikely, must not pass for code that never does.
 */
static struct pgs_err *join_islands(struct pgs_graph *graph, const struct pgs_graph *measured)
{
	size_t n = graph->nodes.n;
	AUTO_FREE uint32_t *stack = calloc(5 * n, sizeof(*stack));
	AUTO_FREE uint64_t *waiting = calloc(2 * n, sizeof(*waiting));
	AUTO_FREE bool *reached = calloc(3 * n, sizeof(*reached));
	TRY_ALLOC(stack && waiting && reached);
	struct ways in = { true, 0, stack + n, stack + 2 * n, waiting, reached + n };
	struct ways out = { false, 0, stack + 3 * n, stack + 4 * n, waiting + n, reached + 2 * n };
	in.n = pgs_graph_span(graph, true, in.order, in.via);
	out.n = pgs_graph_span(graph, false, out.order, out.via);
	pgs_graph_mark_reached(graph, PGS_OUTSIDE, stack, reached);
	for (uint32_t node = 0; node < n; node++) {
		bool ran = graph->nodes.at[node].count || measured->nodes.at[node].count;
		if (reached[node] || !ran || in.via[node] == PGS_NO_LINK ||
		    out.via[node] == PGS_NO_LINK)
			continue;
		uint64_t entries =
			graph->most_trips ? graph->nodes.at[node].count / graph->most_trips : 0;
		add_along(graph, &in, node, entries ?: 1);
		add_along(graph, &out, node, entries ?: 1);
		pgs_graph_mark_reached(graph, node, stack, reached);
	}
	finish_ways(graph, &in);
	finish_ways(graph, &out);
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
	/* Large graphs get fewer rounds. */
	size_t rounds = PGS_MIN(PROBABILITY_ROUNDS, PGS_MAX_INFERRED_NODES / 2 / graph->nodes.n);
	for (size_t i = 0; i < rounds && restore_probabilities(graph, &measured); i++)
		TRY(conserve(graph, false));
	return join_islands(graph, &measured);
}

/* The node where all paths from `fork` meet, if they only go forward and unseen; or PGS_OUTSIDE. */
static uint32_t meeting_point(const struct pgs_graph *graph, uint32_t fork)
{
	uint32_t end = fork + 1;
	for (uint32_t i = fork; i < end; i++) {
		if (i - fork > MAX_SPREAD_NODES || (i > fork && graph->nodes.at[i].exposure))
			return PGS_OUTSIDE;
		pgs_each_in(link, graph, i) {
			if (i > fork && (link->from < fork || link->from >= i))
				return PGS_OUTSIDE;
		}
		pgs_each_out(link, graph, i) {
			if (link->to <= i)
				return PGS_OUTSIDE;
			end = PGS_MAX(end, link->to);
		}
	}
	return end;
}

void pgs_graph_spread(struct pgs_graph *graph)
{
	for (uint32_t fork = 1, end; fork < graph->nodes.n; fork = end ?: fork + 1) {
		end = meeting_point(graph, fork);
		for (uint32_t i = fork; i < end; i++) {
			if (i > fork)
				graph->nodes.at[i].count = pgs_graph_inflow(graph, i);
			uint64_t left = graph->nodes.at[i].count,
				 ways = pgs_graph_out_degree(graph, i);
			pgs_each_out(link, graph, i) {
				link->count = left / ways + (left % ways != 0);
				left -= link->count;
				ways--;
			}
		}
	}
}
