/*
 * Puts the evidence on the one flow graph, and repairs that. Where nothing was measured, a branch
 * keeps the odds that the compiler guessed.
 */
#include "formats/unit/evidence.h"

#include "cfg/infer.h"
#include "prepare/export/export.h"

/* Evidence of weight 1 counts this many times as much as a node of exposure 1. */
#define EXPOSURE 8
#define OUTCOME_WEIGHT 4
/* The guess below which a compiler means "never", as for a call that does not return. */
#define NEVER 0.001
#define MOST_RUNS 0.75
/* Enough for the arms of a branch to hold its odds. */
#define LEAST_ESTIMATE 1024
#define MAX_ESTIMATE 0x1p40

struct forecast {
	double arriving, guessed; /* by the arcs from earlier blocks */
	double count;
};

struct builder {
	const struct pgs_unit_evidence *evidence;
	struct pgs_unit_function *function;
	struct forecast *forecasts;
	uint32_t *links; /* by arc */
	struct pgs_graph graph;
};

static void builder_fini(struct builder *builder)
{
	free(builder->forecasts);
	free(builder->links);
	pgs_graph_fini(&builder->graph);
}

static double share_of(const struct builder *builder, const struct pgs_unit_arc *arc)
{
	const uint64_t *outcomes = builder->evidence->blocks[arc->from].outcomes;
	uint64_t runs = outcomes[0] + outcomes[1];
	return runs && !arc->fake ? (double)outcomes[arc->if_true] / (double)runs : arc->guess;
}

/* A first count for each block, which the odds of its branch are stated on. */
static void forecast(struct builder *builder)
{
	const struct pgs_unit_function *function = builder->function;
	pgs_vec_each(index, &function->order) {
		const struct pgs_unit_estimate *estimate = &builder->evidence->blocks[*index];
		struct forecast *block = &builder->forecasts[*index];
		double guess = function->blocks.at[*index].guess;
		/* gcc's guess of the block exceeds that of those arcs by the trips of a loop. */
		double trips = block->guessed > 0 ? PGS_MAX(guess / block->guessed, 1) : 1;
		block->count = estimate->weight ? (double)estimate->count : block->arriving * trips;
		block->count = PGS_MIN(block->count, MAX_ESTIMATE);
		pgs_unit_each_arc(arc, function, *index) {
			double share =
				*index == PGS_UNIT_ENTRY ? !arc->fake : share_of(builder, arc);
			builder->forecasts[arc->to].arriving += block->count * share;
			builder->forecasts[arc->to].guessed += guess * arc->guess;
		}
	}
}

static bool add_node(struct builder *builder, uint64_t count, uint32_t weight)
{
	return pgs_graph_add_node(
		&builder->graph,
		(struct pgs_node){ .offset = builder->graph.nodes.n,
				   .count = count,
				   .exposure = EXPOSURE * PGS_MIN(weight, PGS_UNIT_SURE) });
}

/* Where a test was inlined, it may have survived only in some copies, whose odds are not the rule.
 */
static bool has_seen_most_runs(const struct pgs_unit_estimate *estimate)
{
	uint64_t runs = estimate->outcomes[0] + estimate->outcomes[1];
	return runs &&
	       (!estimate->has_copies || (double)runs >= MOST_RUNS * (double)estimate->count);
}

/* Node 1 has no block. It counts the calls, apart from what computed gotos add to the entry. */
static bool add_arc(struct builder *builder, const struct pgs_unit_arc *arc)
{
	const struct pgs_unit_estimate *estimate = &builder->evidence->blocks[arc->from];
	struct pgs_link link = { .from = arc->from == PGS_UNIT_ENTRY && !arc->fake ? 1 : arc->from,
				 .to = arc->to == PGS_UNIT_EXIT ? PGS_OUTSIDE : arc->to,
				 .unlikely = arc->throws };
	size_t ways = 0;
	pgs_unit_each_arc(other, builder->function, arc->from)
		ways += !other->fake && !other->throws;
	link.measured = ways > 1 && !arc->fake && !arc->throws;
	link.unlikely |=
		link.measured && arc->guess < NEVER && !builder->evidence->blocks[arc->to].count;
	link.guessed = link.measured && !has_seen_most_runs(estimate);
	if (link.measured)
		link.count =
			(uint64_t)(PGS_MAX(builder->forecasts[arc->from].count, LEAST_ESTIMATE) *
				   share_of(builder, arc));
	builder->links[arc - builder->function->arcs.at] = (uint32_t)builder->graph.links.n;
	if (!link.measured || link.guessed || !estimate->own_outcomes)
		return pgs_graph_add_link(&builder->graph, link);
	struct pgs_link rest = { .from = (uint32_t)builder->graph.nodes.n, .to = link.to };
	link.to = rest.from;
	return add_node(builder, estimate->outcomes[arc->if_true], OUTCOME_WEIGHT) &&
	       pgs_graph_add_link(&builder->graph, link) &&
	       pgs_graph_add_link(&builder->graph, rest);
}

static bool is_escape(const struct pgs_unit_function *function, const struct pgs_unit_arc *arc)
{
	return arc->fake && arc->to == PGS_UNIT_EXIT && function->blocks.at[arc->from].arcs > 1;
}

/* Calls are taken to return, but for those of a loop that has no other end. */
static struct pgs_err *add_escapes(struct builder *builder)
{
	size_t n = builder->graph.nodes.n;
	AUTO_FREE uint32_t *order = calloc(2 * n, sizeof(*order));
	TRY_ALLOC(order);
	pgs_graph_span(&builder->graph, false, order, order + n);
	pgs_vec_each(arc, &builder->function->arcs) {
		if (is_escape(builder->function, arc) && order[n + arc->from] == PGS_NO_LINK)
			TRY_ALLOC(add_arc(builder, arc));
	}
	return NULL;
}

struct pgs_err *pgs_unit_count_arcs(const struct pgs_unit_evidence *evidence,
				    struct pgs_unit_function *function)
{
	AUTO(builder_fini)
	struct builder builder = { evidence, function,
				   calloc(function->blocks.n, sizeof(struct forecast)),
				   .links = calloc(function->arcs.n, sizeof(uint32_t)) };
	TRY_ALLOC(builder.forecasts && builder.links);
	builder.graph.inflated = true;
	/* gcc rounds a lone entry to 0 as it inlines, and takes all behind that for cold. */
	builder.graph.most_trips = PGS_EXPORT_UNSEEN_TRIPS;
	forecast(&builder);
	TRY_ALLOC(add_node(&builder, 0, 0));
	for (size_t i = 1; i < function->blocks.n; i++) {
		const struct pgs_unit_estimate *block =
			&evidence->blocks[i == 1 ? PGS_UNIT_ENTRY : i];
		TRY_ALLOC(add_node(&builder, block->count, block->weight));
	}
	TRY_ALLOC(pgs_graph_add_link(&builder.graph, (struct pgs_link){ .to = 1 }));
	pgs_vec_each(arc, &function->arcs)
		TRY_ALLOC(is_escape(function, arc) || add_arc(&builder, arc));
	TRY(add_escapes(&builder));
	TRY(pgs_graph_repair(&builder.graph));
	for (size_t i = 0; i < function->arcs.n; i++)
		function->arcs.at[i].count =
			builder.links[i] ? builder.graph.links.at[builder.links[i]].count : 0;
	return NULL;
}
