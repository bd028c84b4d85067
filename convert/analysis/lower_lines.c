/*
 * A position's instructions can lie in several blocks. Blocks that follow each other on one path
 * are parts of one execution, and the busiest speaks for all. Blocks that no path joins, short of
 * going round a loop, are copies that tail duplication, unswitching or jump threading made, and
 * their counts add.
 */
#include "analysis/lower_lines.h"

#include "analysis/lower_paths.h"

#define MAX_COPIES 256

static int by_position(const void *a, const void *b)
{
	const struct pgs_sighting *x = a, *y = b;
	int order = PGS_CMP((uintptr_t)x->function, (uintptr_t)y->function);
	order = order ?: PGS_CMP(x->offset, y->offset);
	order = order ?: PGS_CMP(y->evidence, x->evidence);
	order = order ?: PGS_CMP(x->copy, y->copy);
	order = order ?: PGS_CMP(y->count, x->count);
	return order ?: PGS_CMP(x->block, y->block);
}

/*
 * Rotating a loop splits its test in two: a guard before the loop, and a branch at its end. They
 * lie on one path, yet each is an execution. This gives their sum, or 0 if there is no such pair.
 */
static uint64_t count_rotated(const struct pgs_paths *paths, const struct pgs_sighting *seen,
			      size_t n)
{
	n = PGS_MIN(n, MAX_COPIES);
	for (const struct pgs_sighting *latch = seen; latch < seen + n; latch++) {
		for (size_t i = 0; latch->branches && latch->duplication == 1 && i < n; i++) {
			if (seen[i].branches &&
			    pgs_paths_guards(paths, seen[i].block, latch->block))
				return pgs_sat_add(seen[i].count, latch->count);
		}
	}
	return 0;
}

/* The sightings come busiest first, and the compiler did not tell them apart. */
static uint64_t count_copy(const struct pgs_paths *paths, const struct pgs_sighting *seen, size_t n)
{
	uint32_t copies[MAX_COPIES];
	size_t copy_count = 0, blocks = 0;
	uint64_t of_copies = 0, of_all = 0;
	for (size_t i = 0; i < n; i++) {
		if (i && seen[i].block == seen[i - 1].block)
			continue;
		blocks++;
		of_all = pgs_sat_add(of_all, seen[i].count);
		bool apart = seen[i].count && copy_count < MAX_COPIES;
		for (size_t k = 0; apart && k < copy_count; k++)
			apart = !pgs_paths_join(paths, copies[k], seen[i].block);
		if (apart) {
			copies[copy_count++] = seen[i].block;
			of_copies = pgs_sat_add(of_copies, seen[i].count);
		}
	}
	/* Where each unrolled iteration has its own block, their counts need not be alike. */
	return blocks == seen->duplication ? of_all : pgs_sat_mul(of_copies, seen->duplication);
}

static uint64_t count_by_flow(const struct pgs_paths *paths, const struct pgs_sighting *seen,
			      size_t n)
{
	uint64_t count = 0;
	for (size_t first = 0, end = 0; first < n && seen[first].evidence == seen->evidence;
	     first = end) {
		while (end < n && seen[end].evidence == seen->evidence &&
		       seen[end].copy == seen[first].copy)
			end++;
		count = pgs_sat_add(count, count_copy(paths, seen + first, end - first));
	}
	return count;
}

struct pgs_err *pgs_count_lines(const struct pgs_native_function *code, pgs_sightings *sightings,
				enum pgs_layer layer)
{
	AUTO(pgs_paths_fini) struct pgs_paths paths = { 0 };
	if (code)
		TRY(pgs_paths_init(&paths, code));
	pgs_vec_sort(sightings, by_position);
	for (size_t first = 0, n; first < sightings->n; first += n) {
		const struct pgs_sighting *seen = &sightings->at[first];
		uint64_t highest = 0, calls = 0;
		for (n = 0; first + n < sightings->n && seen[n].function == seen->function &&
			    seen[n].offset == seen->offset;
		     n++) {
			highest = PGS_MAX(highest, pgs_sat_mul(seen[n].count, seen[n].duplication));
			calls = pgs_sat_add(calls, seen[n].calls);
		}
		uint64_t count = code ? count_by_flow(&paths, seen, n) : highest;
		uint64_t rotated = count_rotated(&paths, seen, n);
		count = PGS_MAX(PGS_MAX(count, rotated), calls);
		struct pgs_element line = { .offset = seen->offset,
					    .kind = PGS_KIND_BLOCK,
					    .layer = layer,
					    .count = count,
					    .weight = count };
		TRY_ALLOC(pgs_function_add(seen->function, &line));
	}
	return NULL;
}
