/* The targets and types that indirect branches saw. The kernel knows them as places in files. */
#pragma once

#include "collect/probe/flow.h"

struct sightings {
	int spans_map, counts_map;
	struct pgs_table objects; /* the files, in the order of their numbers */
	struct pgs_table taken; /* what earlier profiles already hold */
};

void sightings_init(struct sightings *sightings, int spans_map, int counts_map);
void sightings_fini(struct sightings *sightings);

/* Tells the kernel where a process has its files. A NULL process has ended. */
MUST_CHECK struct pgs_err *sightings_publish(struct sightings *sightings, uint32_t pid,
					     const struct process *process);
/* Hands over all that is new since the last call. */
MUST_CHECK struct pgs_err *sightings_flush(struct sightings *sightings,
					   const struct site_list *sites, struct flow *flow);
