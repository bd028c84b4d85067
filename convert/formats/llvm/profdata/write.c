/* LLVM's indexed profile, in version 7, which every later release reads. */
#include "formats/llvm/profdata/profdata.h"

#include "dwarf/lookup.h"
#include "formats/unit/instances.h"
#include "prepare/export/export.h"

#define MAGIC 0x8169666f72706cffULL
#define VERSION (7 | 1ULL << 56) /* of counters in the IR */
#define MAX_VALUES 255
#define ALL_COUNTS 1000000

/* libiberty has it, and Debian leaves its header out. */
void *md5_buffer(const char *data, size_t size, void *sum);

static const uint32_t cutoffs[] = {
	10000,	100000, 200000, 300000, 400000, 500000, 600000, 700000,
	800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999
};

typedef PGS_VEC(uint64_t) count_list;

struct writer {
	struct pgs_ir *ir;
	struct pgs_unit_records records;
};

struct record {
	uint64_t bucket, hash;
	size_t function;
};

static uint64_t hash_of(const char *name)
{
	uint64_t sum[2];
	md5_buffer(name, strlen(name), sum);
	return sum[0];
}

static bool list_counts(const struct pgs_function *function, count_list *counts)
{
	uint64_t last = 0;
	pgs_table_each(const struct pgs_element, line, &function->elements) {
		if (line->kind != PGS_KIND_BLOCK || line->count == last)
			continue;
		if (!pgs_vec_push(counts, last = line->count))
			return false;
	}
	pgs_vec_each(inlined, &function->inlined) {
		if (!list_counts(*inlined, counts))
			return false;
	}
	return true;
}

static int descending(const void *a, const void *b)
{
	return PGS_CMP(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* It says what is hot. So it is of the whole program, and not of the unit. */
static struct pgs_err *put_summary(const struct pgs_module *module, struct pgs_buf *out)
{
	AUTO_VEC count_list counts = { 0 };
	pgs_vec_each(function, &module->functions)
		TRY_ALLOC(list_counts(*function, &counts));
	pgs_vec_sort(&counts, descending);
	uint64_t total = 0, peak = counts.n ? counts.at[0] : 0, sum = 0;
	pgs_vec_each(count, &counts)
		total = pgs_sat_add(total, *count);
	const uint64_t fields[] = { module->functions.n, counts.n, peak, peak, peak, total };
	pgs_put_le(out, ARRAY_SIZE(fields), 8);
	pgs_put_le(out, ARRAY_SIZE(cutoffs), 8);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		pgs_put_le(out, fields[i], 8);
	for (size_t i = 0, n = 0; i < ARRAY_SIZE(cutoffs); i++) {
		while (n < counts.n && sum < pgs_scale(total, cutoffs[i], ALL_COUNTS))
			sum = pgs_sat_add(sum, counts.at[n++]);
		pgs_put_le(out, cutoffs[i], 8);
		/* The last says what is cold, and the least counts may be whole samples. */
		pgs_put_le(out, n && i + 1 < ARRAY_SIZE(cutoffs) ? counts.at[n - 1] : 0, 8);
		pgs_put_le(out, n, 8);
	}
	return NULL;
}

static void align(struct pgs_buf *out)
{
	pgs_put_le(out, 0, -out->size % 8);
}

/* A static function goes by its file too. */
static uint64_t value_of(const struct writer *writer, const struct pgs_unit_value *value)
{
	if (!value->name)
		return value->bucket;
	struct pgs_unit *unit = &writer->ir->unit;
	const struct pgs_unit_record *record =
		pgs_unit_record_of(&writer->records, pgs_intern(&unit->pool, value->name));
	for (size_t i = 0; record && i < record->functions.n; i++) {
		const char *own =
			writer->ir->functions.at[record->functions.at[i] - unit->functions.at].name;
		if (own && record->functions.at[i]->name == record->name)
			return hash_of(own);
	}
	return hash_of(value->name);
}

static bool is_site(const struct pgs_unit_statement *statement, uint32_t kind)
{
	return kind == PGS_IR_TARGETS ? statement->code == PGS_UNIT_INDIRECT_CALL :
					kind == PGS_IR_SIZES && statement->sized;
}

/* clang warns unless every site is there, so those without values are empty. */
static void put_sites(const struct writer *writer, const struct pgs_unit_function *function,
		      uint32_t kind, uint32_t sites, struct pgs_buf *out)
{
	AUTO(pgs_buf_fini) struct pgs_buf values = { 0 };
	const struct pgs_unit_value *all = function->values.entries;
	pgs_put_le(out, kind, 4);
	pgs_put_le(out, sites, 4);
	size_t next = 0;
	pgs_vec_each(statement, &function->statements) {
		size_t first = next, n = 0;
		while (next < function->values.n && all[next].site == statement)
			next++;
		if (!sites || !is_site(statement, kind))
			continue;
		for (; n < PGS_MIN(next - first, MAX_VALUES) && all[first + n].count; n++) {
			pgs_put_le(&values, value_of(writer, &all[first + n]), 8);
			pgs_put_le(&values, all[first + n].count, 8);
		}
		pgs_put_le(out, n, 1);
		sites--;
	}
	while (sites--)
		pgs_put_le(out, 0, 1);
	align(out);
	pgs_put(out, values.data, values.size);
	out->failed |= values.failed;
}

static struct pgs_err *put_record(const struct writer *writer, const struct record *record,
				  struct pgs_buf *out)
{
	const struct pgs_ir_function *function = &writer->ir->functions.at[record->function];
	const struct pgs_unit_function *counts = &writer->ir->unit.functions.at[record->function];
	AUTO_FREE uint64_t *counters = calloc(function->counter_count, sizeof(*counters));
	TRY_ALLOC(counters);
	pgs_vec_each(counter, &function->counters)
		counters[counter->index] = pgs_unit_total(counts, counter->block);
	AUTO(pgs_buf_fini) struct pgs_buf values = { 0 };
	uint32_t kinds = 0;
	for (uint32_t kind = 0; kind < PGS_IR_VALUE_KINDS; kind++) {
		if (function->sites[kind])
			put_sites(writer, counts, kind, function->sites[kind], &values);
		kinds += function->sites[kind] != 0;
	}
	TRY(pgs_buf_check(&values));
	pgs_put_le(out, record->hash, 8);
	pgs_put_le(out, strlen(function->name), 8);
	pgs_put_le(out, 8 * (3 + (size_t)function->counter_count) + values.size, 8);
	pgs_put_text(out, function->name);
	pgs_put_le(out, function->hash, 8);
	pgs_put_le(out, function->counter_count, 8);
	for (uint32_t i = 0; i < function->counter_count; i++)
		pgs_put_le(out, counters[i], 8);
	pgs_put_le(out, 8 + values.size, 4);
	pgs_put_le(out, kinds, 4);
	pgs_put(out, values.data, values.size);
	return NULL;
}

static int by_bucket(const void *a, const void *b)
{
	const struct record *x = a, *y = b;
	return PGS_CMP(x->bucket, y->bucket) ?: PGS_CMP(x->function, y->function);
}

/* A chained hash table: the chains, and then where each begins. */
static struct pgs_err *put_table(const struct writer *writer, struct pgs_buf *out, uint64_t *table)
{
	const struct pgs_unit *unit = &writer->ir->unit;
	size_t buckets = 1;
	while (buckets < unit->functions.n)
		buckets *= 2;
	AUTO_VEC PGS_VEC(struct record) records = { 0 };
	AUTO_FREE uint64_t *starts = calloc(buckets, sizeof(*starts));
	TRY_ALLOC(starts);
	for (size_t i = 0; i < unit->functions.n; i++) {
		const char *name = writer->ir->functions.at[i].name;
		if (!name || !unit->functions.at[i].ran)
			continue;
		uint64_t hash = hash_of(name);
		TRY_ALLOC(pgs_vec_push(&records, (struct record){ hash % buckets, hash, i }));
	}
	pgs_vec_sort(&records, by_bucket);
	pgs_vec_each(record, &records) {
		if (!starts[record->bucket]) {
			starts[record->bucket] = out->size;
			pgs_put_le(out,
				   pgs_vec_count_up_to(&records, bucket, record->bucket) -
					   (size_t)(record - records.at),
				   2);
		}
		TRY(put_record(writer, record, out));
	}
	align(out);
	*table = out->size;
	pgs_put_le(out, buckets, 8);
	pgs_put_le(out, records.n, 8);
	for (size_t i = 0; i < buckets; i++)
		pgs_put_le(out, starts[i], 8);
	return pgs_buf_check(out);
}

/* A version of target_clones, or an OpenMP region, is recorded under the start of its name. */
static struct pgs_err *find_record(const struct pgs_unit_records *records,
				   struct pgs_unit_frame *own)
{
	const struct pgs_unit_record *record = pgs_unit_record_of(records, own->name);
	for (size_t i = 0; record && i < record->instances.n; i++) {
		if (pgs_export_count(record->instances.at[i], PGS_KIND_TOTAL))
			return NULL;
	}
	TRY_ALLOC(own->name = pgs_intern_n(&records->unit->pool, own->name,
					   pgs_llvm_record_length(own->name)));
	return NULL;
}

static void writer_fini(struct writer *writer)
{
	pgs_unit_records_fini(&writer->records);
}

struct pgs_err *pgs_profdata_write(const struct pgs_context *ctx, const struct pgs_module *module,
				   struct pgs_ir *ir, struct pgs_buf *out)
{
	AUTO(writer_fini) struct writer writer = { .ir = ir };
	TRY(pgs_unit_records_init(&writer.records, module, &ir->unit));
	pgs_vec_each(function, &ir->unit.functions)
		TRY(find_record(&writer.records, function->frames.at));
	TRY(pgs_unit_records_align(&writer.records));
	TRY(pgs_unit_count_instances(ctx, &writer.records, module));
	/* Then an unused word, the kind of hash, and where the table is. */
	uint64_t header[] = { MAGIC, VERSION, 0, 0, 0 };
	pgs_put(out, header, sizeof(header));
	TRY(put_summary(module, out));
	TRY(put_table(&writer, out, &header[4]));
	memcpy(out->data, header, sizeof(header));
	return NULL;
}
