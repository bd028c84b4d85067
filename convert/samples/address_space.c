#include "samples/address_space.h"

#include <string.h>

static size_t find_overlaps(const struct pgs_address_space *space, uint64_t start, uint64_t end,
			    size_t *n)
{
	size_t first = pgs_vec_count_up_to(&space->mappings, end, start);
	*n = start < end ? pgs_vec_count_up_to(&space->mappings, start, end - 1) - first : 0;
	return first;
}

const struct pgs_mapping *pgs_space_overlaps(const struct pgs_address_space *space, uint64_t start,
					     uint64_t end, size_t *n)
{
	size_t first = find_overlaps(space, start, end, n);
	return *n ? &space->mappings.at[first] : NULL;
}

const struct pgs_mapping *pgs_space_find(const struct pgs_address_space *space,
					 struct pgs_run_addr address)
{
	size_t before = pgs_vec_count_up_to(&space->mappings, start, address.value);
	const struct pgs_mapping *mapping = before ? &space->mappings.at[before - 1] : NULL;
	return mapping && address.value < mapping->end ? mapping : NULL;
}

static bool unshare(struct pgs_address_space *space)
{
	struct pgs_address_space own = { 0 };
	if (!space->sharers || *space->sharers == 1)
		return true;
	if (!pgs_space_copy(&own, space))
		return false;
	--*space->sharers;
	*space = own;
	return true;
}

static bool replace(struct pgs_address_space *space, uint64_t start, uint64_t end,
		    const struct pgs_mapping *added)
{
	size_t old_count, new_count = 0, first = find_overlaps(space, start, end, &old_count);
	if (start >= end || (!old_count && !added))
		return true;
	if (!unshare(space) || !pgs_vec_reserve(&space->mappings, space->mappings.n + 2))
		return false;
	struct pgs_mapping *old = space->mappings.at + first, pieces[3];
	if (old_count && old->start < start) {
		pieces[new_count] = *old;
		pieces[new_count++].end = start;
	}
	if (added)
		pieces[new_count++] = *added;
	if (old_count && old[old_count - 1].end > end) {
		struct pgs_mapping *upper = &pieces[new_count++];
		*upper = old[old_count - 1];
		upper->file_off += end - upper->start;
		upper->start = end;
	}
	memmove(old + new_count, old + old_count,
		(space->mappings.n - first - old_count) * sizeof(*old));
	memcpy(old, pieces, new_count * sizeof(*old));
	space->mappings.n = space->mappings.n - old_count + new_count;
	return true;
}

bool pgs_space_map(struct pgs_address_space *space, const struct pgs_mapping *mapping)
{
	return replace(space, mapping->start, mapping->end, mapping);
}

bool pgs_space_unmap(struct pgs_address_space *space, uint64_t start, uint64_t end)
{
	return replace(space, start, end, NULL);
}

bool pgs_space_copy(struct pgs_address_space *to, const struct pgs_address_space *from)
{
	if (!pgs_vec_reserve(&to->mappings, from->mappings.n))
		return false;
	to->mappings.n = from->mappings.n;
	if (from->mappings.n)
		memcpy(to->mappings.at, from->mappings.at,
		       from->mappings.n * sizeof(*from->mappings.at));
	return true;
}

bool pgs_space_share(struct pgs_address_space *to, struct pgs_address_space *from)
{
	if (!from->sharers) {
		from->sharers = malloc(sizeof(*from->sharers));
		if (!from->sharers)
			return false;
		*from->sharers = 1;
	}
	++*from->sharers;
	*to = *from;
	return true;
}

void pgs_space_fini(struct pgs_address_space *space)
{
	if (!space->sharers || !--*space->sharers) {
		free(space->mappings.at);
		free(space->sharers);
	}
	*space = (struct pgs_address_space){ 0 };
}
