/* LLVM's sample profile as text. Checked against LLVM 19 and 22. */
#include "base/decompress.h"
#include "base/text.h"
#include "formats/llvm/records.h"

#include <inttypes.h>

/*
 * The syntax has no quoting. A byte that would change its meaning becomes \xNN, which spoils that
 * one name and nothing else. Spaces separate call targets, and are harmless inside other names.
 */
static void put_name(struct pgs_buf *out, const char *name, bool in_list)
{
	bool bad_start = strchr(" #![:0123456789", *name) ||
			 pgs_starts_with(name, PGS_LLVM_VTABLES_WORD) || pgs_has_utf8_mark(name);
	for (const char *p = name; *p; p++) {
		unsigned char byte = (unsigned char)*p;
		if (byte < ' ' || byte == 0x7f || (byte == ' ' && in_list) ||
		    (p == name && bad_start))
			pgs_putf(out, "\\x%02x", byte);
		else
			pgs_put(out, p, 1);
	}
}

static void put_location(struct pgs_buf *out, const struct pgs_function *function, uint64_t offset)
{
	pgs_putf(out, "%*s%" PRIu32, (int)function->depth + 1, "", pgs_source_line_offset(offset));
	if (pgs_source_discriminator(offset))
		pgs_putf(out, ".%" PRIu32, pgs_source_discriminator(offset));
	pgs_put_text(out, ": ");
}

static void put_tallies(struct pgs_buf *out, const struct pgs_element *tallies, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		pgs_put_text(out, " ");
		put_name(out, tallies[i].handle->name, true);
		pgs_putf(out, ":%" PRIu64, tallies[i].count);
	}
	pgs_put_text(out, "\n");
}

struct style {
	bool vtables, sizes;
	uint64_t mark_threshold;
};

static void put_sizes(struct pgs_buf *out, const struct pgs_function *function)
{
	const struct pgs_element *last = NULL;
	pgs_table_each(const struct pgs_element, size, &function->elements) {
		if (size->kind != PGS_KIND_VALUE || !size->count)
			continue;
		if (!last || last->offset != size->offset) {
			pgs_put_text(out,
				     last ? "\n" PGS_LLVM_SIZES_PREFIX : PGS_LLVM_SIZES_PREFIX);
			put_location(out, function, size->offset);
		} else {
			pgs_put_text(out, " ");
		}
		pgs_putf(out, "%" PRIu64 ":%" PRIu64, size->other, size->count);
		last = size;
	}
	pgs_put_text(out, last ? "\n" : "");
}

static void put_body(struct pgs_buf *out, const struct pgs_function *function,
		     const struct style *style)
{
	struct pgs_llvm_record record;
	for (size_t position = 0; pgs_llvm_next_record(function, &position, &record);) {
		if (record.counted) {
			put_location(out, function, record.offset);
			pgs_putf(out, "%" PRIu64, record.count);
			put_tallies(out, record.targets, record.target_count);
		}
		if (style->vtables && record.type_count) {
			put_location(out, function, record.offset);
			pgs_put_text(out, "vtables");
			put_tallies(out, record.types, record.type_count);
		}
	}
	if (style->sizes)
		put_sizes(out, function);
	pgs_vec_each(inlined, &function->inlined) {
		uint64_t total = pgs_export_count(*inlined, PGS_KIND_TOTAL);
		put_location(out, function, (*inlined)->key.call_offset);
		put_name(out, (*inlined)->key.name, false);
		pgs_putf(out, ":%" PRIu64 "\n", total);
		put_body(out, *inlined, style);
		if (pgs_llvm_is_marked(*inlined, style->mark_threshold))
			pgs_putf(out, "%*s" PGS_LLVM_ATTRIBUTES_WORD " %d\n",
				 (int)(*inlined)->depth + 1, "", PGS_LLVM_SHOULD_BE_INLINED);
	}
	uint64_t checksum;
	if (pgs_export_checksum(function, &checksum))
		pgs_putf(out, "%*s" PGS_LLVM_CHECKSUM_WORD " %" PRIu64 "\n",
			 (int)function->depth + 1, "", checksum);
}

static struct pgs_err *put_profile(struct pgs_prepared *prepared, bool sizes, struct pgs_buf *out)
{
	const struct pgs_context *ctx = prepared->ctx;
	const struct pgs_export *export;
	TRY(pgs_prepared_source(prepared, &export));
	struct style style = { ctx->options.vtables, sizes, pgs_llvm_mark_threshold(ctx, export) };
	AUTO_VEC struct pgs_records records = { 0 };
	TRY(pgs_export_unambiguous(prepared, export->module, false, &records));
	pgs_vec_each(function, &records) {
		uint64_t total = pgs_llvm_total(*function);
		if (!total)
			continue;
		put_name(out, (*function)->key.name, false);
		pgs_putf(out, ":%" PRIu64 ":%" PRIu64 "\n", total,
			 pgs_export_count(*function, PGS_KIND_ENTRY));
		put_body(out, *function, &style);
	}
	return NULL;
}

static struct pgs_err *write_text(struct pgs_prepared *prepared, const char *path,
				  struct pgs_buf *out)
{
	(void)path;
	return put_profile(prepared, false, out);
}

static struct pgs_err *write_for_use(struct pgs_prepared *prepared, const char *path,
				     struct pgs_buf *out)
{
	(void)path;
	pgs_put_text(out, PGS_LLVM_USE_LINE);
	return put_profile(prepared, true, out);
}

extern const struct pgs_format pgs_format_llvm;

/* Lines of NAME:1:2 alone would parse, and many a table has those. */
static bool is_own(struct pgs_input *in)
{
	struct pgs_cursor head;
	AUTO(pgs_err_freep) struct pgs_err *err = pgs_input_peek(in, PGS_INPUT_MAX_LINE, &head);
	return !err && memmem(head.data, head.size, "\n ", 2) &&
	       pgs_format_reads(&pgs_format_llvm, in);
}

const struct pgs_format pgs_format_llvm = {
	.name = "llvm",
	.suffix = ".prof",
	.summary = "sample profile text for clang and rustc",
	.detect = pgs_llvm_text_detect,
	.read = pgs_llvm_text_read,
	.write = write_text,
	.account = pgs_prepared_account,
	.is_own = is_own,
	.advise = pgs_llvm_advise,
	.by_line = true,
	.by_probe = true,
};

const struct pgs_format pgs_format_llvm_use = {
	.name = "llvm-use",
	.suffix = ".prof",
	.summary = "the same, and what gives clang -fprofile-use its counts",
	.write = write_for_use,
	.account = pgs_prepared_account,
	.is_own = is_own,
	.advise = pgs_llvm_advise,
	.by_line = true,
};
