/* Tells from a program which compiler its profile is for. */
#include "ops/consumer.h"

#include "elf/find/binaries.h"
#include "elf/go_table.h"
#include "types/types.h"

const struct pgs_format *pgs_format_for_program(const struct pgs_prepared *prepared,
						struct pgs_binary *program)
{
	if (pgs_prepared_is_managed(prepared))
		return pgs_format_named("dotnet");
	if (program && pgs_binary_managed_code(program).memory_size)
		return pgs_format_named("mibc");
	struct pgs_go_table table;
	if (program && pgs_go_table_find(program, &table))
		return pgs_format_named("pprof");
	return pgs_format_named(program && pgs_binary_gcc_version(program) ? "gcc-use" : "llvm");
}

/* Counts of source lines name no binary, so only the option "binary" can. */
struct pgs_err *pgs_program_of(const struct pgs_prepared *prepared, struct pgs_binary **out)
{
	const struct pgs_context *ctx = prepared->ctx;
	const pgs_module_list *build;
	TRY(pgs_prepared_build(prepared, &build));
	if (build->at[0]->space == PGS_SPACE_NATIVE)
		return pgs_binaries_find(ctx->binaries, build->at[0], out);
	if ((*out = pgs_binaries_named(ctx->binaries, 0)))
		return NULL;
	return pgs_hintf(pgs_errf(PGS_EUSAGE, "the input does not say which compiler it is for"),
			 "name the format with --to; 'pgoscope convert --help' lists them");
}

struct pgs_err *pgs_format_for(const struct pgs_prepared *prepared, const struct pgs_format **out)
{
	struct pgs_binary *binary = NULL;
	if (!pgs_prepared_is_managed(prepared))
		TRY(pgs_program_of(prepared, &binary));
	*out = pgs_format_for_program(prepared, binary);
	return NULL;
}
