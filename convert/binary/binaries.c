#include "binary/binaries.h"

struct pgs_binaries {
	PGS_VEC(struct pgs_binary *) opened;
	size_t named; /* how many of the first ones the user named */
	char *cache_dir;
};

struct pgs_err *pgs_binaries_new(const char *cache_dir, struct pgs_binaries **out)
{
	AUTO_FREE struct pgs_binaries *binaries = calloc(1, sizeof(*binaries));
	TRY_ALLOC(binaries);
	if (cache_dir)
		TRY_ALLOC(binaries->cache_dir = strdup(cache_dir));
	*out = TAKE(binaries);
	return NULL;
}

void pgs_binaries_free(struct pgs_binaries *binaries)
{
	if (!binaries)
		return;
	pgs_vec_each(binary, &binaries->opened)
		pgs_binary_free(*binary);
	pgs_vec_fini(&binaries->opened);
	free(binaries->cache_dir);
	free(binaries);
}

struct pgs_err *pgs_binaries_add(struct pgs_binaries *binaries, const char *path)
{
	AUTO(pgs_binary_freep) struct pgs_binary *binary = NULL;
	TRY(pgs_hintf(pgs_binary_open(path, &binary),
		      "--binary takes the executable or library that was profiled"));
	TRY_ALLOC(pgs_vec_push(&binaries->opened, TAKE(binary)));
	binaries->named = binaries->opened.n;
	return NULL;
}

struct pgs_binary *pgs_binaries_named(const struct pgs_binaries *binaries, size_t index)
{
	return index < binaries->named ? binaries->opened.at[index] : NULL;
}
