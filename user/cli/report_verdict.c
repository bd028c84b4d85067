/* A report's facts about a whole profile. */
#include "analysis/check.h"
#include "analysis/export.h"
#include "cli/advice.h"
#include "cli/report.h"

/* A context whose messages go into the page. */
struct listener {
	struct pgs_context ctx;
	struct cli_json *json;
	struct json_object *lines;
};

static void put_message(const struct pgs_context *ctx, enum pgs_level level, const char *text)
{
	(void)level;
	const struct listener *listener = (const struct listener *)ctx;
	cli_json_text(listener->json, listener->lines, NULL, text);
}

/* NULL if the profile has no native program, or its file is missing. */
static struct pgs_binary *program_of(const struct pgs_context *quiet, const struct show *show)
{
	const struct pgs_module *module = NULL;
	AUTO(pgs_err_freep) struct pgs_err *err = pgs_export_native(quiet, show->profile, &module);
	pgs_vec_each(part, &show->parts) {
		if (!err && part->module == module)
			return part->native->binary;
	}
	return NULL;
}

static void put_advice(struct cli_json *json, struct json_object *profile,
		       const struct cli_conversion *conversion)
{
	cli_json_text(json, profile, "convert", pgs_buf_text(&conversion->command));
	struct listener listener = { { .message = put_message },
				     json,
				     cli_json_array(json, profile, "advice") };
	conversion->format->advise(&listener.ctx, pgs_buf_text(&conversion->output));
}

static void put_check(struct cli_json *json, struct json_object *list, struct show *show,
		      const struct pgs_check *check)
{
	const struct pgs_sufficiency *sufficiency = &check->sufficiency;
	struct json_object *object = cli_json_object(json, list, NULL);
	cli_json_text(json, object, "module", check->module->name);
	cli_json_text(json, object, "layer", pgs_layer_name(check->layer));
	cli_json_count(json, object, "functions", check->functions.n);
	cli_json_count(json, object, "consistent", check->consistent_before);
	cli_json_count(json, object, "weight", check->weight);
	cli_json_count(json, object, "consistentWeight", check->consistent_weight);
	cli_json_bool(json, object, "sampled", sufficiency->sampled);
	cli_json_bool(json, object, "enough", sufficiency->enough || !sufficiency->sampled);
	cli_json_real(json, object, "overlap", 100 * sufficiency->overlap);
	cli_json_real(json, object, "wanted", 100 * PGS_CHECK_OVERLAP);
	cli_json_real(json, object, "factor", sufficiency->factor);
	cli_json_count(json, object, "rate",
		       cli_rate_for(show->profile, check->layer, sufficiency->factor));
	struct json_object *inconsistent = cli_json_array(json, object, "inconsistent");
	pgs_vec_each(function, &check->functions) {
		if (function->consistent)
			continue;
		if (check->module->space == PGS_SPACE_NATIVE)
			cli_json_hex(json, inconsistent, NULL, function->offset);
		else
			cli_json_text(json, inconsistent, NULL,
				      show_readable(show, check->module->space, function->name));
	}
}

struct pgs_err *report_put_verdict(struct report *report, struct json_object *profile,
				   const char *path, struct show *show)
{
	struct cli_json *json = &report->json;
	cli_json_text(json, profile, "path", path);
	struct json_object *stats = cli_json_array(json, profile, "stats");
	pgs_table_each(const struct pgs_stat, stat, &show->profile->stats) {
		if (stat->fold != PGS_FOLD_SUM)
			continue;
		struct json_object *object = cli_json_object(json, stats, NULL);
		cli_json_text(json, object, "layer", pgs_layer_name(stat->layer));
		cli_json_text(json, object, "name", stat->name);
		cli_json_count(json, object, "value", stat->value);
	}
	struct json_object *list = cli_json_array(json, profile, "checks");
	/* The page names the module that was checked, so notes on that choice would be noise. */
	struct pgs_context quiet = *show->ctx;
	quiet.message = NULL;
	AUTO(cli_conversion_fini)
	struct cli_conversion conversion =
		cli_conversion_for(show->profile, path, program_of(&quiet, show));
	put_advice(json, profile, &conversion);
	AUTO(pgs_checks_fini) pgs_checks checks = { 0 };
	AUTO(pgs_err_freep)
	struct pgs_err *err =
		pgs_check_profile(&quiet, show->profile, PGS_CHECK_TOLERANCE, &checks);
	if (err && pgs_err_code(err) == PGS_ENOMEM)
		return TAKE(err);
	if (err) {
		cli_json_text(json, profile, "whyUnchecked", pgs_err_message(err));
		cli_json_text(json, profile, "hint", pgs_err_hint(err) ?: "");
		return NULL;
	}
	pgs_vec_each(check, &checks) {
		if (check->functions.n)
			put_check(json, list, show, check);
	}
	return NULL;
}
