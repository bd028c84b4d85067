/* A histogram is a total, a length, and that many pairs of a value and its count. */
#include "formats/gcc/gcda/histograms.h"

#include "bpf/abi/tables.h"

#define CRC_POLYNOMIAL 0x04c11db7U
/* Shares of a site's calls. */
#define LEAST_SECOND 0.3
#define LEAST_PAIR 0.9
/* Told of a larger one, gcc 12 copies by `rep movs`, which can take twice as long as the call. */
#define MOST_MEAN_SIZE 32

/* The values of one statement. */
struct site {
	const struct pgs_unit_value *begin, *end;
	uint64_t seen, runs;
};

/* That of a public function of another unit is a checksum of its name, which serves LTO. */
static uint32_t ident_of(const struct pgs_unit_records *records, const char *name)
{
	const struct pgs_unit_record *record =
		pgs_unit_record_of(records, pgs_intern(&records->unit->pool, name));
	if (record && record->functions.n)
		return record->functions.at[0]->ident;
	uint32_t sum = 0;
	do {
		sum ^= (uint32_t)(unsigned char)*name << 24;
		for (int bit = 0; bit < 8; bit++)
			sum = sum << 1 ^ (sum >> 31 ? CRC_POLYNOMIAL : 0);
	} while (*name++);
	return (sum & INT32_MAX) ?: 1;
}

static bool is_one_value(const struct pgs_unit_value *value)
{
	return value->name ||
	       (value->bucket < PGS_LAST_BUCKET && pgs_bucket_end(value->bucket) == value->bucket);
}

/* gcc wants the total to be the count of the block. */
static void put_histogram(const struct pgs_unit_records *records, struct site site,
			  struct pgs_buf *out)
{
	size_t n = 0;
	for (const struct pgs_unit_value *value = site.begin; value < site.end; value++)
		n += is_one_value(value);
	pgs_put_le(out, n ? site.runs : 0, 8);
	pgs_put_le(out, n, 8);
	for (const struct pgs_unit_value *value = site.begin; value < site.end; value++) {
		if (!is_one_value(value))
			continue;
		pgs_put_le(out, value->name ? ident_of(records, value->name) : value->bucket, 8);
		pgs_put_le(out, pgs_scale(value->count, site.runs, site.seen), 8);
	}
}

/* gcc promotes a target only if it has half of the calls. So two that share most get half each. */
static void put_targets(const struct pgs_unit_records *records, struct site site,
			struct pgs_buf *out)
{
	struct pgs_unit_value halves[2];
	double seen = (double)site.seen;
	if (site.end - site.begin >= 2 && (double)site.begin[1].count >= LEAST_SECOND * seen &&
	    (double)site.begin[0].count + (double)site.begin[1].count >= LEAST_PAIR * seen) {
		for (size_t i = 0; i < 2; i++)
			halves[i] =
				(struct pgs_unit_value){ .name = site.begin[i].name, .count = 1 };
		site = (struct site){ halves, halves + 2, 2, site.runs & ~1ULL };
	}
	put_histogram(records, site, out);
}

/* A sum and a count. The last bucket has no end, and could hide any mean. */
static void put_average(struct site site, struct pgs_buf *out)
{
	double sum = 0;
	bool known = site.begin < site.end;
	for (const struct pgs_unit_value *value = site.begin; value < site.end; value++) {
		sum += (double)value->count *
		       (double)(value->bucket + pgs_bucket_end(value->bucket)) / 2;
		known &= value->bucket < PGS_LAST_BUCKET;
	}
	known &= sum <= MOST_MEAN_SIZE * (double)site.seen;
	pgs_put_le(out, known ? (uint64_t)(sum / (double)site.seen * (double)site.runs) : 0, 8);
	pgs_put_le(out, known ? site.runs : 0, 8);
}

/* Whether the statements with sizes are just those that gcc listed. */
static bool sizes_fit(const struct pgs_unit_function *function)
{
	size_t listed = 0, found = 0;
	pgs_vec_each(is_size, &function->common)
		listed += *is_size;
	pgs_vec_each(statement, &function->statements)
		found += statement->sized;
	return listed == found;
}

void pgs_gcc_write_histograms(const struct pgs_unit_records *records,
			      struct pgs_unit_function *function, struct pgs_gcc_histograms *out)
{
	const struct pgs_unit_value *next = function->values.entries;
	const struct pgs_unit_value *end = next + function->values.n;
	const bool *is_size =
		records->unit->takes_sizes && sizes_fit(function) ? function->common.at : NULL;
	pgs_vec_each(statement, &function->statements) {
		struct site site = { .begin = next };
		for (; next < end && next->site == statement; next++)
			site.seen = pgs_sat_add(site.seen, next->count);
		site.runs = site.seen ? pgs_unit_total(function, statement->block) : 0;
		site.end = site.runs ? next : site.begin;
		if (statement->code == PGS_UNIT_INDIRECT_CALL)
			put_targets(records, site, &out->calls);
		if (!statement->sized || !is_size)
			continue;
		while (!*is_size++)
			put_histogram(records, (struct site){ 0 }, &out->common);
		put_histogram(records, site, &out->common);
		put_average(site, &out->averages);
		records->unit->has_sizes |= site.begin < site.end;
	}
	/* With no counts, gcc takes each divisor for a power of two. */
	for (size_t i = 0; i < function->remainders; i++) {
		pgs_put_le(&out->powers, 1, 8);
		pgs_put_le(&out->powers, 0, 8);
	}
	/* gcc does not check the length of these two, and must never read past their end. */
	for (size_t i = 0; i < function->histograms; i++) {
		put_histogram(records, (struct site){ 0 }, &out->common);
		put_histogram(records, (struct site){ 0 }, &out->calls);
	}
}

void pgs_gcc_histograms_fini(struct pgs_gcc_histograms *histograms)
{
	pgs_buf_fini(&histograms->common);
	pgs_buf_fini(&histograms->calls);
	pgs_buf_fini(&histograms->powers);
	pgs_buf_fini(&histograms->averages);
}
