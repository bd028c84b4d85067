/* What one process has mapped where. A zeroed address space is empty. */
#pragma once

#include "base/vec.h"

/* An address in one process. Only its place in a module (struct pgs_place) is ever stored. */
struct pgs_run_addr {
	uint64_t value;
};

struct pgs_mapping {
	uint64_t start, end, file_off;
	void *file; /* the caller's, like `kind` */
	unsigned kind;
};

struct pgs_address_space {
	PGS_VEC(struct pgs_mapping) mappings; /* sorted and disjoint */
	size_t headroom; /* free places before the first, since new mappings tend to come lower */
	size_t *sharers; /* how many spaces hold these mappings; NULL if they were never shared */
};

/* These replace whatever the range overlaps, trimming or splitting it. False: out of memory. */
bool pgs_space_map(struct pgs_address_space *space, const struct pgs_mapping *mapping);
bool pgs_space_unmap(struct pgs_address_space *space, uint64_t start, uint64_t end);
bool pgs_space_copy(struct pgs_address_space *to, const struct pgs_address_space *from);
/* Like a copy into an empty space, but takes no memory until one of the two changes. */
bool pgs_space_share(struct pgs_address_space *to, struct pgs_address_space *from);
void pgs_space_fini(struct pgs_address_space *space);

/* The mappings that overlap [start, end): the first of them, and their number. */
const struct pgs_mapping *pgs_space_overlaps(const struct pgs_address_space *space, uint64_t start,
					     uint64_t end, size_t *n);
/* NULL if nothing is mapped there. */
const struct pgs_mapping *pgs_space_find(const struct pgs_address_space *space,
					 struct pgs_run_addr address);

static inline uint64_t pgs_mapping_file_off(const struct pgs_mapping *mapping,
					    struct pgs_run_addr address)
{
	return mapping->file_off + (address.value - mapping->start);
}
