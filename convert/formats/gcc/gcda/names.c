/*
 * Debug information has only the plain name of what is private to a file and was inlined
 * everywhere, such as "operator()". The unit shows what it declares at that place, and so also
 * which counts are of another file's static function.
 */
#include "formats/gcc/gcda/compile.h"

#include "base/text.h"

struct declaration {
	const char *file; /* without its folder; NULL for a lambda, whose file gcc does not state */
	uint64_t line;
	const char *name; /* NULL if several share the place */
};

struct home {
	const char *name, *file;
};

struct index {
	struct pgs_pool *pool;
	struct pgs_table by_place, by_name;
};

static void index_fini(struct index *index)
{
	pgs_table_fini(&index->by_place);
	pgs_table_fini(&index->by_name);
}

static struct pgs_err *declare(struct index *index, const char *name, const char *path,
			       uint32_t line)
{
	const char *file = pgs_intern(index->pool, pgs_basename(path));
	const char *lambda = strstr(name, "Ul");
	struct declaration key = { lambda && strstr(lambda, "_cl") ? NULL : file, line, NULL };
	TRY_ALLOC(file && (name = pgs_intern(index->pool, name + (*name == '*'))));
	size_t known = index->by_place.n;
	struct declaration *declaration = pgs_table_put(&index->by_place, &key);
	struct home *home = pgs_table_put(&index->by_name, (const void *)&name);
	TRY_ALLOC(declaration && home);
	declaration->name = index->by_place.n > known || declaration->name == name ? name : NULL;
	home->file = file;
	return NULL;
}

static bool may_be_static(const char *name)
{
	return !pgs_starts_with(name, "_Z") || pgs_starts_with(name, "_ZL") ||
	       strstr(name, "_GLOBAL__N");
}

/* `is_own` says of an inlined call that it lies in one of the unit's functions. */
static struct pgs_err *rename_instance(struct index *index, struct pgs_function *instance,
				       bool is_own)
{
	struct pgs_function_key *key = &instance->key;
	const char *file = pgs_intern(index->pool, pgs_basename(key->file));
	const char *name = pgs_intern(index->pool, key->name);
	TRY_ALLOC(name && file);
	struct declaration place = { file, key->line, NULL };
	if (pgs_starts_with(name, "operator()") && !pgs_table_find(&index->by_place, &place))
		place.file = NULL;
	const struct home *home = pgs_table_find(&index->by_name, (const void *)&name);
	const struct declaration *declaration = pgs_table_find(&index->by_place, &place);
	bool is_namesake = !is_own && home && *file && home->file != file && may_be_static(name);
	if (is_own && !home && !pgs_starts_with(name, "_Z") && declaration && declaration->name)
		key->name = declaration->name;
	else if (is_namesake)
		key->name = "";
	pgs_vec_each(inlined, &instance->inlined)
		TRY(rename_instance(index, *inlined, key->caller ? is_own : home && !is_namesake));
	return NULL;
}

struct pgs_err *pgs_gcc_rename(struct pgs_module *module, struct pgs_unit *unit)
{
	AUTO(index_fini)
	struct index index = { &unit->pool, PGS_TABLE(struct declaration, name),
			       PGS_TABLE(struct home, file) };
	pgs_vec_each(function, &unit->functions) {
		TRY(declare(&index, function->name, function->file, function->line));
		pgs_vec_each(statement, &function->statements) {
			if (statement->code == PGS_UNIT_INLINED)
				TRY(declare(&index, statement->callee, statement->file,
					    statement->line));
		}
	}
	pgs_vec_each(function, &module->functions)
		TRY(rename_instance(&index, *function, false));
	return NULL;
}
