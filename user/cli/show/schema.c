/* show --schema: the elements as they are stored, with names beside handles. */
#include "cli/show/show.h"
#include "cli/terminal.h"
#include "dotnet/elements/elements.h"
#include "native/names.h"

#include <inttypes.h>

static const char *kind_name(struct show *show, uint32_t kind)
{
	static const struct {
		uint32_t kind;
		const char *name;
	} names[] = {
		{ PGS_KIND_BLOCK, "block" },	   { PGS_KIND_SITE, "site" },
		{ PGS_KIND_TYPE, "type" },	   { PGS_KIND_TARGET, "target" },
		{ PGS_KIND_VERSION, "version" },   { PGS_KIND_NUM_RUNS, "runs" },
		{ PGS_KIND_EDGE, "edge" },	   { PGS_KIND_RUN, "run" },
		{ PGS_KIND_BRANCH, "branch" },	   { PGS_KIND_ENTRY, "entry" },
		{ PGS_KIND_TIME, "time" },	   { PGS_KIND_COVERAGE, "coverage" },
		{ PGS_KIND_CALLER, "caller" },	   { PGS_KIND_TOTAL, "total" },
		{ PGS_KIND_CHECKSUM, "checksum" }, { PGS_KIND_MARK, "mark" },
		{ PGS_KIND_VALUE, "value" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (names[i].kind == kind)
			return names[i].name;
	}
	return show_textf(show, "kind %u", kind);
}

static struct pgs_err *print_element(struct show *show, struct pgs_namer *namer,
				     const struct pgs_module *module,
				     const struct pgs_element *element)
{
	cli_print(CLI_PLAIN, "    %-10s %-8s %-9s count %" PRIu64 "  weight %" PRIu64,
		  show_offset(show, module->space, element->offset), kind_name(show, element->kind),
		  pgs_layer_name(element->layer), element->count, element->weight);
	if (element->other)
		cli_print(CLI_PLAIN, "  other 0x%" PRIx64, element->other);
	if (element->index)
		cli_print(CLI_PLAIN, "  index %u", element->index);
	if (element->handle) {
		bool is_type = element->kind == PGS_KIND_TYPE;
		struct pgs_tally tally;
		TRY(pgs_name_handle(namer, element->handle, is_type, &tally));
		cli_print(CLI_PLAIN, "  %s", show_handle(show, module, &tally, is_type));
	}
	cli_print(CLI_PLAIN, "\n");
	return NULL;
}

static void print_raw_value(struct show *show, const struct pgs_module *module, uint32_t kind,
			    const struct pgs_raw_value *value)
{
	if (!pgs_holds_handles(kind)) {
		cli_print(CLI_PLAIN, "      %" PRIu64 "\n", value->number);
	} else if (!value->handle) {
		cli_print(CLI_DIM, "      (empty)\n");
	} else {
		struct pgs_tally tally = show_tally_of(value->handle, 0);
		cli_print(CLI_PLAIN, "      %s\n",
			  show_handle(show, module, &tally,
				      pgs_marshal_of(kind) == PGS_MARSHAL_TYPE));
	}
}

static struct pgs_err *print_dotnet_elements(struct show *show, const struct pgs_function *method)
{
	AUTO(pgs_raw_fini) struct pgs_raw_list raw = { 0 };
	TRY(pgs_wrapf(pgs_dotnet_list(method, &raw), "%s", method->key.name));
	pgs_vec_each(element, &raw.elements) {
		const char *name = pgs_dotnet_kind_name(element->kind);
		cli_print(CLI_PLAIN, "    %-10s %s (%u)  count %u  other 0x%x\n",
			  show_offset(show, PGS_SPACE_IL, element->il_offset),
			  name ? name : "unknown kind", element->kind, element->count,
			  element->other);
		for (uint32_t i = 0; i < pgs_raw_value_count(element); i++)
			print_raw_value(show, method->key.module, element->kind,
					&raw.values.at[element->first + i]);
	}
	return NULL;
}

static void print_heading(struct show *show, const struct pgs_function *record)
{
	const struct pgs_function_key *key = &record->key;
	if (key->basis != PGS_BASIS_FUNCTION) {
		cli_print(CLI_BOLD, "  by %s\n",
			  key->basis == PGS_BASIS_ELF_VADDR ? "ELF address" : "file offset");
		return;
	}
	cli_print(CLI_BOLD, "  function %s", key->name);
	if (*key->signature)
		cli_print(CLI_PLAIN, "  signature %s", key->signature);
	if (key->caller)
		cli_print(CLI_PLAIN, "  inlined at %s of %s, depth %u",
			  show_offset(show, key->module->space, key->call_offset),
			  key->caller->key.name, record->depth);
	if (*key->file)
		cli_print(CLI_PLAIN, "  %s:%u", key->file, key->line);
	if (record->token)
		cli_print(CLI_PLAIN, "  token 0x%08x", record->token);
	cli_print(CLI_PLAIN, "  hash 0x%016" PRIx64 "  size %" PRIu64 "\n", key->hash,
		  record->size);
}

static struct pgs_err *print_record(struct show *show, struct pgs_namer *namer,
				    const struct pgs_function *record)
{
	print_heading(show, record);
	bool beyond_dotnet =
		record->key.module->space != PGS_SPACE_IL || show->layers != PGS_ALL_LAYERS;
	if (!beyond_dotnet)
		return print_dotnet_elements(show, record);
	pgs_table_each(const struct pgs_element, element, &record->elements) {
		if (show->layers >> element->layer & 1)
			TRY(print_element(show, namer, record->key.module, element));
	}
	pgs_vec_each(inlined, &record->inlined)
		TRY(print_record(show, namer, *inlined));
	return NULL;
}

struct pgs_err *show_schema(struct show *show)
{
	AUTO(pgs_namer_fini) struct pgs_namer namer = pgs_namer_of(show->prepared->ctx);
	pgs_vec_each(each, &show->prepared->loaded->modules) {
		if (!pgs_prepared_selects(show->prepared, *each))
			continue;
		const struct pgs_module *module = *each;
		cli_print(CLI_BOLD, "module %s  %s space",
			  *module->name ? module->name : "(no name)",
			  pgs_space_name(module->space));
		cli_print(CLI_PLAIN, "%s%s\n", *module->build_id ? "  build ID " : "",
			  module->build_id);
		pgs_vec_each(record, &module->functions) {
			const char *name = (*record)->key.name;
			if ((*record)->key.basis != PGS_BASIS_FUNCTION ||
			    show_selects(show, name, show_readable(show, module->space, name)))
				TRY(print_record(show, &namer, *record));
		}
	}
	return NULL;
}
