/* Adds runs, branches, edges and handles to the module that holds their place. */
#include "samples/counts.h"

static bool add(struct pgs_place place, struct pgs_element element, struct pgs_amount amount)
{
	element.offset = place.offset;
	element.layer = amount.layer;
	element.count = amount.count;
	element.weight = amount.weight;
	return !place.function || pgs_function_add(place.function, &element);
}

bool pgs_count_at(struct pgs_place place, enum pgs_kind kind, struct pgs_amount amount)
{
	return add(place, (struct pgs_element){ .kind = kind }, amount);
}

bool pgs_count_run(struct pgs_place first, uint64_t last, struct pgs_amount amount)
{
	return add(first, (struct pgs_element){ .kind = PGS_KIND_RUN, .other = last }, amount);
}

bool pgs_count_value(struct pgs_place site, uint64_t value, struct pgs_amount amount)
{
	return add(site, (struct pgs_element){ .kind = PGS_KIND_VALUE, .other = value }, amount);
}

bool pgs_count_handle(struct pgs_place site, enum pgs_kind kind, struct pgs_place handle,
		      struct pgs_amount amount)
{
	if (!site.function || !handle.function)
		return true;
	const struct pgs_handle *stable = pgs_profile_handle(
		site.function->key.module->profile,
		&(struct pgs_handle){ .function = handle.function, .offset = handle.offset });
	return stable && add(site, (struct pgs_element){ .kind = kind, .handle = stable }, amount);
}

bool pgs_count_branch(struct pgs_place from, struct pgs_place to, struct pgs_amount amount)
{
	if (from.function == to.function)
		return add(from,
			   (struct pgs_element){ .kind = PGS_KIND_BRANCH, .other = to.offset },
			   amount);
	return pgs_count_handle(from, PGS_KIND_BRANCH, to, amount) &&
	       pgs_count_at(to, PGS_KIND_ENTRY, amount);
}

bool pgs_count_edge(struct pgs_place from, struct pgs_place to, struct pgs_amount amount)
{
	if (from.function != to.function)
		return pgs_count_branch(from, to, amount);
	return add(from, (struct pgs_element){ .kind = PGS_KIND_EDGE, .other = to.offset }, amount);
}
