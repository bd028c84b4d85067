/* Appends the exported profile to gcc's, and takes it out again. */
#include "formats/gcc/lines.h"

#include "formats/pgs/pgs.h"
#include "prepare/prepare.h"

#define LENGTH_BYTES 8

struct pgs_err *pgs_gcc_put_lines(struct pgs_prepared *prepared, struct pgs_buf *out)
{
	const struct pgs_export *export;
	TRY(pgs_prepared_source(prepared, &export));
	AUTO(pgs_profile_freep) struct pgs_profile *copy = pgs_profile_new();
	TRY_ALLOC(copy);
	TRY(pgs_profile_merge(copy, export->profile, NULL));
	pgs_vec_each(function, &export->module->functions) {
		if (!(*function)->split)
			continue;
		struct pgs_function_key key = (*function)->key;
		key.module = copy->modules.at[0];
		struct pgs_function *twin = pgs_profile_function(&key);
		TRY_ALLOC(twin &&
			  pgs_function_add(twin, &(struct pgs_element){ .kind = PGS_KIND_SPLIT,
									.count = 1 }));
	}
	AUTO_VEC struct pgs_records records = { 0 };
	struct pgs_module *module = copy->modules.at[0];
	pgs_account_fini(&prepared->writer);
	TRY(pgs_export_unambiguous(prepared, module, false, &records));
	module->functions.n = 0;
	pgs_vec_each(function, &records)
		TRY_ALLOC(pgs_vec_push(&module->functions, *function));
	AUTO(pgs_buf_fini) struct pgs_buf stored = { 0 };
	TRY(pgs_stored_write(copy, &stored));
	pgs_put(out, stored.data, stored.size);
	pgs_put_le(out, stored.size, LENGTH_BYTES);
	return NULL;
}

struct pgs_cursor pgs_gcc_find_lines(struct pgs_cursor file)
{
	file.off = file.size - PGS_MIN(file.size, LENGTH_BYTES);
	uint64_t size = pgs_le64(&file);
	if (file.overrun || size > file.size - LENGTH_BYTES)
		return (struct pgs_cursor){ 0 };
	return (struct pgs_cursor){ .data = file.data + file.size - LENGTH_BYTES - size,
				    .size = size };
}

struct pgs_err *pgs_gcc_load_lines(const struct pgs_context *ctx, const char *path,
				   struct pgs_profile **out)
{
	AUTO(pgs_input_freep) struct pgs_input *file = NULL;
	AUTO(pgs_input_freep) struct pgs_input *stored = NULL;
	AUTO(pgs_profile_freep) struct pgs_profile *profile = NULL;
	struct pgs_cursor all;
	TRY(pgs_input_open(path, &file));
	TRY(pgs_wrapf(pgs_input_rest(file, &all), "%s", path));
	struct pgs_cursor lines = pgs_gcc_find_lines(all);
	if (pgs_format_pgs.detect(lines)) {
		TRY(pgs_input_from_memory(path, lines.data, lines.size, &stored));
		TRY(pgs_profile_read(ctx, stored, &profile));
	}
	if (!profile || profile->modules.n != 1)
		return pgs_hintf(pgs_errf(PGS_EFORMAT, "%s is not in the format gcc-use", path),
				 "write it with 'pgoscope convert --to gcc-use -o FILE RECORDING'");
	pgs_profile_sort(profile);
	*out = TAKE(profile);
	return NULL;
}
