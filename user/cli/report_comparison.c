/* A report's data about two profiles. */
#include "cli/report.h"

#define MAX_FINDINGS 100 /* of each kind */

struct writer {
	struct report *report;
	struct cli_json *json;
	struct json_object *findings;
	struct show names;
	enum pgs_space space;
};

bool report_disputes(const struct report *report, const char *name)
{
	uint64_t hash = pgs_hash(name, strlen(name));
	return pgs_table_find(&report->disputed, &hash);
}

static void put_pair(struct cli_json *json, struct json_object *parent, const char *key,
		     const double values[PGS_SIDE_NR])
{
	struct json_object *pair = cli_json_array(json, parent, key);
	cli_json_real(json, pair, NULL, values[PGS_SIDE_A]);
	cli_json_real(json, pair, NULL, values[PGS_SIDE_B]);
}

static void put_name(struct writer *writer, struct json_object *object,
		     const struct pgs_compared_function *function)
{
	const char *readable = show_readable(&writer->names, writer->space, function->name);
	cli_json_text(writer->json, object, "name", readable);
	if (strcmp(readable, function->name) != 0)
		cli_json_text(writer->json, object, "symbol", function->name);
	if (writer->space == PGS_SPACE_NATIVE)
		cli_json_hex(writer->json, object, "address", function->vaddr);
}

static struct pgs_err *put_finding(struct writer *writer, const char *kind,
				   const struct pgs_compared_place *place, struct json_object **out)
{
	uint64_t hash = pgs_hash(place->function->name, strlen(place->function->name));
	TRY_ALLOC(pgs_table_put(&writer->report->disputed, &hash));
	*out = cli_json_object(writer->json, writer->findings, NULL);
	cli_json_text(writer->json, *out, "kind", kind);
	put_name(writer, *out, place->function);
	put_pair(writer->json, *out, "share", place->share);
	if (writer->space != PGS_SPACE_SOURCE)
		cli_json_text(writer->json, *out, "at",
			      show_offset(&writer->names, writer->space, place->offset));
	else if (!place->line)
		cli_json_count(writer->json, *out, "line", place->offset);
	return place->line ? report_put_line(writer->report, *out, place->file, place->line) : NULL;
}

static struct pgs_err *put_findings(struct writer *writer, const struct pgs_comparison *comparison)
{
	struct cli_json *json = writer->json;
	struct json_object *finding = NULL;
	for (size_t i = 0; i < PGS_MIN(comparison->flips.n, MAX_FINDINGS); i++) {
		TRY(put_finding(writer, "flip", &comparison->flips.at[i].place, &finding));
		put_pair(json, finding, "percent", comparison->flips.at[i].probability);
	}
	for (size_t i = 0; i < PGS_MIN(comparison->sites.n, MAX_FINDINGS); i++) {
		const struct pgs_site_change *site = &comparison->sites.at[i];
		TRY(put_finding(writer, "site", &site->place, &finding));
		put_pair(json, finding, "percent", site->top_share);
		struct json_object *top = cli_json_array(json, finding, "top");
		for (enum pgs_side side = 0; side < PGS_SIDE_NR; side++)
			cli_json_text(
				json, top, NULL,
				show_readable(&writer->names, writer->space, site->top[side]));
	}
	for (size_t i = 0; i < PGS_MIN(comparison->lone.n, MAX_FINDINGS); i++) {
		TRY(put_finding(writer, "lone", &comparison->lone.at[i].place, &finding));
		cli_json_count(json, finding, "side", comparison->lone.at[i].side);
	}
	return NULL;
}

struct pgs_err *report_put_comparison(struct report *report, struct pgs_comparison *comparison)
{
	struct cli_json *json = &report->json;
	struct json_object *object = cli_json_object(json, json->root, "comparison");
	struct writer writer = { report, json, cli_json_array(json, object, "findings"),
				 .space = comparison->space };
	cli_json_text(json, object, "space", pgs_space_name(comparison->space));
	struct json_object *totals = cli_json_object(json, object, "totals");
	cli_json_count(json, totals, "flip", comparison->flips.n);
	cli_json_count(json, totals, "site", comparison->sites.n);
	cli_json_count(json, totals, "lone", comparison->lone.n);
	struct json_object *measures = cli_json_object(json, object, "measures");
	for (enum pgs_measure measure = 0; measure < PGS_MEASURE_NR; measure++) {
		if (comparison->agreement.known[measure])
			cli_json_real(json, measures, pgs_measure_title(measure),
				      comparison->agreement.percent[measure]);
	}
	struct json_object *functions = cli_json_array(json, object, "functions");
	pgs_vec_each(function, &comparison->functions) {
		struct json_object *point = cli_json_object(json, functions, NULL);
		put_name(&writer, point, function);
		put_pair(json, point, "share", function->share);
		cli_json_compact_last(json, functions);
	}
	struct pgs_err *err = put_findings(&writer, comparison);
	show_fini(&writer.names);
	return err;
}
