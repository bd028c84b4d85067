/* A function's flow graph with its counts, in any space. */
#pragma once

#include "base/err.h"
#include "base/vec.h"

/* The node that stands for all that is not the function. Entries leave it, and exits reach it. */
#define PGS_OUTSIDE 0

struct pgs_node {
	uint64_t offset; /* for messages */
	uint64_t count;
	/* How many chances of being seen one execution has; 0 if the count was not measured. */
	uint32_t exposure;
	uint32_t first_out, first_in; /* heads of lists of links, which end with PGS_NO_LINK */
};

#define PGS_NO_LINK UINT32_MAX

enum pgs_link_kind {
	PGS_LINK_PLAIN, /* inside the function, or a call of it, or a return or tail call from it */
	PGS_LINK_SIDE, /* to or from a part that lies elsewhere, or into an exception handler */
	PGS_LINK_THROW, /* out by an exception, or by a call that never returns */
};

struct pgs_link {
	uint32_t from, to;
	uint64_t count;
	enum pgs_link_kind kind;
	bool measured;
	bool unlikely; /* inference sends flow here only if there is no other way */
	uint32_t next_out, next_in;
};

struct pgs_graph {
	PGS_VEC(struct pgs_node) nodes;
	PGS_VEC(struct pgs_link) links;
	bool timed; /* its counts are of time spent, and only stand in for executions */
	double unit; /* what one observation adds to a count; 0 for exact counts */
};

#define pgs_each_out(link, graph, node)                                                        \
	for (struct pgs_link *link = pgs_graph_link(graph, (graph)->nodes.at[node].first_out); \
	     link; link = pgs_graph_link(graph, link->next_out))
#define pgs_each_in(link, graph, node)                                                        \
	for (struct pgs_link *link = pgs_graph_link(graph, (graph)->nodes.at[node].first_in); \
	     link; link = pgs_graph_link(graph, link->next_in))

static inline struct pgs_link *pgs_graph_link(const struct pgs_graph *graph, uint32_t index)
{
	return index == PGS_NO_LINK ? NULL : &graph->links.at[index];
}

/* These three fail only when memory runs out. A graph's first node is PGS_OUTSIDE. */
bool pgs_graph_add_node(struct pgs_graph *graph, struct pgs_node node);
bool pgs_graph_add_link(struct pgs_graph *graph, struct pgs_link link);
bool pgs_graph_copy(struct pgs_graph *to, const struct pgs_graph *from);
void pgs_graph_fini(struct pgs_graph *graph);

uint64_t pgs_graph_inflow(const struct pgs_graph *graph, uint32_t node);
uint64_t pgs_graph_outflow(const struct pgs_graph *graph, uint32_t node);

/* How many standard deviations of sampling noise two counts may differ by. */
#define PGS_NOISE_DEVIATIONS 3

/*
 * Whether two counts differ by no more than `tolerance` times the larger, plus sampling noise, plus
 * one for a call that was under way when counting began or ended.
 */
bool pgs_counts_agree(uint64_t a, uint64_t b, double tolerance, double unit);

/* At PGS_OUTSIDE, the inflow is the function's exits, and the outflow and count are its entries. */
struct pgs_imbalance {
	uint32_t node;
	uint64_t offset, inflow, count, outflow;
};

/* Every link must have a count; see pgs_graph_complete(). If not consistent, gives the worst. */
bool pgs_graph_consistent(const struct pgs_graph *graph, double tolerance,
			  struct pgs_imbalance *worst);
