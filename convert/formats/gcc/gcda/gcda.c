/* The counters of arcs and of values, in gcc's order. Checked against gcc 12 to 16. */
#include "formats/gcc/gcda/gcda.h"

#include "formats/gcc/gcda/histograms.h"
#include "formats/unit/instances.h"

#define MAGIC 0x67636461U
#define TAG_SUMMARY 0xa1000000U
#define TAG_FUNCTION 0x01000000U
#define TAG_ARCS 0x01a10000U
#define TAG_POWERS_OF_TWO 0x01a50000U
#define TAG_COMMON_VALUES 0x01a70000U
#define TAG_INDIRECT_CALLS 0x01a90000U
#define TAG_AVERAGES 0x01ab0000U

static void put_record(struct pgs_buf *out, uint32_t tag, const struct pgs_buf *data)
{
	pgs_put_le(out, tag, 4);
	pgs_put_le(out, data->size, 4);
	pgs_put(out, data->data, data->size);
	out->failed |= data->failed;
}

static void put_values(const struct pgs_unit_records *records, struct pgs_unit_function *function,
		       struct pgs_buf *out)
{
	AUTO(pgs_gcc_histograms_fini) struct pgs_gcc_histograms histograms = { 0 };
	pgs_gcc_write_histograms(records, function, &histograms);
	/* gcc crashes on a function with two sizes or divisors, if it has only the second. */
	put_record(out, TAG_COMMON_VALUES, &histograms.common);
	put_record(out, TAG_INDIRECT_CALLS, &histograms.calls);
	if (histograms.powers.size)
		put_record(out, TAG_POWERS_OF_TWO, &histograms.powers);
	if (histograms.averages.size)
		put_record(out, TAG_AVERAGES, &histograms.averages);
}

static void put_function(const struct pgs_unit_records *records, struct pgs_unit_function *function,
			 struct pgs_buf *out)
{
	AUTO(pgs_buf_fini) struct pgs_buf head = { 0 };
	AUTO(pgs_buf_fini) struct pgs_buf arcs = { 0 };
	pgs_put_le(&head, function->ident, 4);
	pgs_put_le(&head, function->line_checksum, 4);
	pgs_put_le(&head, function->graph_checksum, 4);
	put_record(out, TAG_FUNCTION, &head);
	pgs_vec_each(arc, &function->arcs) {
		if (arc->has_counter)
			pgs_put_le(&arcs, arc->total, 8);
	}
	put_record(out, TAG_ARCS, &arcs);
	if (function->values.n)
		put_values(records, function, out);
}

struct pgs_err *pgs_gcda_write(const struct pgs_context *ctx, struct pgs_module *module,
			       struct pgs_unit *unit, struct pgs_buf *out)
{
	TRY(pgs_gcc_rename(module, unit));
	AUTO(pgs_unit_records_fini) struct pgs_unit_records records;
	TRY(pgs_unit_records_init(&records, module, unit));
	pgs_vec_each(function, &unit->functions)
		TRY(pgs_gcc_find_frames(&records, function));
	TRY(pgs_unit_records_align(&records));
	TRY(pgs_unit_count_instances(ctx, &records, module));
	pgs_put_le(out, MAGIC, 4);
	pgs_put_le(out, unit->version, 4);
	pgs_put_le(out, 0, 8); /* a stamp and a checksum */
	/* One run, and the program's highest count, from which gcc takes its threshold for hot
	 * code. */
	AUTO(pgs_buf_fini) struct pgs_buf summary = { 0 };
	pgs_put_le(&summary, 1, 4);
	pgs_put_le(&summary, PGS_MIN(records.peak, UINT32_MAX), 4);
	put_record(out, TAG_SUMMARY, &summary);
	pgs_vec_each(function, &unit->functions) {
		if (function->ran)
			put_function(&records, function, out);
	}
	pgs_put_le(out, 0, 4);
	return pgs_buf_check(out);
}
