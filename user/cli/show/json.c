/* show --json. Its fields are a promise: see docs/reference/show.md. */
#include "cli/json.h"
#include "bpf/abi/tables.h"
#include "cli/show/show.h"

#include <inttypes.h>

struct writer {
	struct cli_json json;
	struct show *show;
	const struct show_part *part;
};

static void put_place(struct writer *w, struct json_object *object, const char *key,
		      uint64_t offset)
{
	cli_json_hex(&w->json, object, key, offset);
	if (w->part->module->space != PGS_SPACE_SOURCE || offset == PGS_OFFSET_UNPLACED)
		return;
	cli_json_integer(&w->json, object, "line_offset", (int32_t)pgs_source_line_offset(offset));
	cli_json_count(&w->json, object, "discriminator", pgs_source_discriminator(offset));
}

static void put_blocks(struct writer *w, struct json_object *list,
		       const struct pgs_native_function *counts)
{
	pgs_vec_each(block, &counts->blocks) {
		struct json_object *object = cli_json_object(&w->json, list, NULL);
		put_place(w, object, "address", block->vaddr);
		cli_json_count(&w->json, object, "size", block->size);
		cli_json_count(&w->json, object, "count", block->count);
	}
}

static void put_edge(struct writer *w, struct json_object *list, const struct pgs_edge *edge)
{
	struct json_object *object = cli_json_object(&w->json, list, NULL);
	put_place(w, object, "from", edge->from);
	if (w->part->module->space == PGS_SPACE_SOURCE) {
		cli_json_count(&w->json, object, "branch", edge->to >> 32);
		cli_json_count(&w->json, object, "arm", (uint32_t)edge->to);
	} else {
		cli_json_hex(&w->json, object, "to", edge->to);
	}
	cli_json_count(&w->json, object, "count", edge->count);
	if (!w->part->native)
		return;
	cli_json_bool(&w->json, object, "conditional", edge->flow == PGS_FLOW_CONDITIONAL);
	cli_json_bool(&w->json, object, "taken", edge->taken);
}

/* In native code, leaves out the branches that were never seen. */
static void put_edges(struct writer *w, struct json_object *list,
		      const struct pgs_native_function *counts)
{
	for (size_t first = 0, end; first < counts->edges.n; first = end) {
		const struct pgs_edge *edges = counts->edges.at;
		bool shown = !w->part->native;
		for (end = first; end < counts->edges.n && edges[end].from == edges[first].from;
		     end++)
			shown |= edges[end].count != 0;
		for (size_t i = first; shown && i < end; i++)
			put_edge(w, list, &edges[i]);
	}
}

static void put_tally(struct writer *w, struct json_object *list, const struct pgs_tally *tally,
		      bool is_type)
{
	struct json_object *object = cli_json_object(&w->json, list, NULL);
	const char *name = tally->name;
	if (!*name && !is_type && tally->module)
		name = show_textf(w->show, "sub_%" PRIx64, tally->vaddr);
	cli_json_text(&w->json, object, "name", name);
	cli_json_text(&w->json, object, "readable",
		      show_readable(w->show, w->part->module->space, name));
	cli_json_hex(&w->json, object, "handle", tally->vaddr);
	cli_json_count(&w->json, object, "count", tally->count);
	if (tally->module)
		cli_json_text(&w->json, object, "module", tally->module->name);
	if (*tally->symbol)
		cli_json_text(&w->json, object, "symbol", tally->symbol);
}

static void put_sites(struct writer *w, struct json_object *list,
		      const struct pgs_native_function *counts)
{
	pgs_vec_each(site, &counts->sites) {
		struct json_object *object = cli_json_object(&w->json, list, NULL);
		put_place(w, object, "address", site->vaddr);
		if (w->part->native)
			cli_json_bool(&w->json, object, "indirect", site->indirect);
		struct json_object *targets = cli_json_array(&w->json, object, "targets");
		pgs_vec_each(tally, &site->targets)
			put_tally(w, targets, tally, false);
		struct json_object *types = cli_json_array(&w->json, object, "types");
		pgs_vec_each(tally, &site->types)
			put_tally(w, types, tally, true);
		struct json_object *sizes = cli_json_array(&w->json, object, "sizes");
		pgs_vec_each(size, &site->sizes) {
			struct json_object *bucket = cli_json_object(&w->json, sizes, NULL);
			cli_json_count(&w->json, bucket, "from", size->bucket);
			if (size->bucket < PGS_LAST_BUCKET)
				cli_json_count(&w->json, bucket, "to",
					       pgs_bucket_end(size->bucket));
			cli_json_count(&w->json, bucket, "count", size->count);
		}
	}
}

static void put_identity(struct writer *w, struct json_object *object,
			 const struct pgs_function *record)
{
	cli_json_hex(&w->json, object, "hash", record->key.hash);
	if (w->part->module->space == PGS_SPACE_IL) {
		cli_json_text(&w->json, object, "signature", record->key.signature);
		cli_json_hex(&w->json, object, "token", record->token);
		return;
	}
	cli_json_text(&w->json, object, "file", record->key.file);
	cli_json_count(&w->json, object, "line", record->key.line);
	if (record->key.caller)
		put_place(w, object, "call_site", record->key.call_offset);
}

/* Writes a function with what was inlined into it, and gives the index of the next one. */
static size_t put_function(struct writer *w, struct json_object *list, size_t index)
{
	const struct show_function *function = &w->part->functions.at[index++];
	const struct pgs_native_function *counts = &function->counts;
	struct json_object *object = cli_json_object(&w->json, list, NULL);
	cli_json_text(&w->json, object, "name", function->name);
	cli_json_text(&w->json, object, "readable", function->readable);
	cli_json_hex(&w->json, object, "address", counts->vaddr);
	cli_json_count(&w->json, object, "size", counts->size);
	cli_json_count(&w->json, object, "entry_count", counts->entry_count);
	cli_json_count(&w->json, object, "executed", counts->executed);
	cli_json_count(&w->json, object, "samples", counts->samples);
	cli_json_count(&w->json, object, "time", counts->time);
	if (function->record)
		put_identity(w, object, function->record);
	put_blocks(w, cli_json_array(&w->json, object, "blocks"), counts);
	put_edges(w, cli_json_array(&w->json, object, "edges"), counts);
	put_sites(w, cli_json_array(&w->json, object, "sites"), counts);
	if (!function->record || w->part->module->space != PGS_SPACE_SOURCE)
		return index;
	struct json_object *inlined = cli_json_array(&w->json, object, "inlined");
	for (size_t i = 0; i < function->record->inlined.n; i++)
		index = put_function(w, inlined, index);
	return index;
}

static void put_part(struct writer *w, struct json_object *list)
{
	const struct pgs_module *module = w->part->module;
	const struct pgs_native *native = w->part->native;
	struct json_object *object = cli_json_object(&w->json, list, NULL);
	cli_json_text(&w->json, object, "name", module->name);
	cli_json_text(&w->json, object, "build_id", module->build_id);
	cli_json_text(&w->json, object, "space", pgs_space_name(module->space));
	cli_json_text(&w->json, object, "layer",
		      w->part->layer < PGS_LAYER_NR ? pgs_layer_name(w->part->layer) : "");
	cli_json_text(&w->json, object, "path", module->path);
	cli_json_bool(&w->json, object, "executable", module->executable);
	if (native)
		cli_json_bool(&w->json, object, "binary_missing", *native->why_missing);
	struct json_object *functions = cli_json_array(&w->json, object, "functions");
	for (size_t index = 0; index < w->part->functions.n;) {
		index = put_function(w, functions, index);
		cli_json_compact_last(&w->json, functions);
	}
}

static void put_provenance(struct writer *w)
{
	static const char *const folds[] = { "sum", "min", "max" };
	struct json_object *list = cli_json_array(&w->json, w->json.root, "provenance");
	pgs_table_each(const struct pgs_stat, stat, &w->show->prepared->profile->stats) {
		if (!(w->show->layers >> stat->layer & 1))
			continue;
		struct json_object *object = cli_json_object(&w->json, list, NULL);
		cli_json_text(&w->json, object, "layer", pgs_layer_name(stat->layer));
		cli_json_text(&w->json, object, "name", stat->name);
		cli_json_text(&w->json, object, "fold", folds[stat->fold]);
		cli_json_count(&w->json, object, "value", stat->value);
	}
}

struct pgs_err *show_json(struct show *show)
{
	struct writer writer = { .json = cli_json_document(1), .show = show };
	put_provenance(&writer);
	struct json_object *modules = cli_json_array(&writer.json, writer.json.root, "modules");
	/* Main programs come first, as that is what a script most often wants. */
	for (int executable = 1; executable >= 0; executable--) {
		pgs_vec_each(part, &show->parts) {
			writer.part = part;
			if (part->module->executable == executable)
				put_part(&writer, modules);
		}
	}
	struct pgs_err *err = cli_json_print(&writer.json);
	cli_json_fini(&writer.json);
	return err;
}
