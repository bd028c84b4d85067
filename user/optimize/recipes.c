/* What differs between families of compilers, and the conversion by each recipe. */
#include "optimize/steps.h"

#include "base/text.h"
#include "dwarf/debug_info.h"
#include "elf/find/binaries.h"
#include "elf/go_table.h"
#include "prepare/choice.h"
#include "prepare/prepare.h"
#include "prepare/releases/releases.h"
#include "types/types.h"

#include <gelf.h>
#include <string.h>

#define COUNTERS { "--to llvm-use", .format = "llvm-use" }
#define SAMPLES { "--to llvm", .format = "llvm" }
#define OTHER_SAMPLES                                                          \
	{ "--to llvm-extbinary", .format = "llvm-extbinary" },                 \
	{                                                                      \
		"--to llvm --no-inline-marks", "llvm", .no_inline_marks = true \
	}

static const struct family clang = {
	"clang", ".prof", "$CFLAGS or $CXXFLAGS", { SAMPLES, COUNTERS, OTHER_SAMPLES }
};
static const struct family rustc = { "rustc", ".prof", "$RUSTFLAGS", { SAMPLES, OTHER_SAMPLES } };
static const struct family gcc = {
	"gcc",
	".afdo",
	"$CFLAGS or $CXXFLAGS",
	{ { "--to gcc-use", .format = "gcc-use" }, { "--to gcc", .format = "gcc" } },
};
static const struct family go = {
	"go", ".pgo", "$GOFLAGS", { { "--to pprof", .format = "pprof" } }
};
static const struct family dotnet = {
	"dotnet", ".mibc", "$DOTNETFLAGS", { { "--to mibc", .format = "mibc" } }
};

/* It signs the section .comment. */
static bool is_from_rustc(struct pgs_binary *binary)
{
	static const char mark[] = "rustc version ";
	Elf *elf = pgs_binary_elf(binary);
	GElf_Shdr header;
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ?
					   elf_strptr(elf, names, header.sh_name) :
					   NULL;
		const Elf_Data *data =
			name && strcmp(name, ".comment") == 0 ? elf_rawdata(section, NULL) : NULL;
		if (data && data->d_buf)
			return memmem(data->d_buf, data->d_size, mark, strlen(mark));
	}
	return false;
}

const struct family *family_of(struct pgs_binary *binary)
{
	struct pgs_go_table table;
	if (pgs_go_table_find(binary, &table))
		return &go;
	if (pgs_binary_managed_code(binary).memory_size)
		return &dotnet;
	if (is_from_rustc(binary))
		return &rustc;
	return pgs_binary_gcc_version(binary) ? &gcc : &clang;
}

static struct pgs_err *require_lines(const struct pgs_context *ctx, const char *path)
{
	AUTO(pgs_binary_freep) struct pgs_binary *file = NULL;
	TRY(pgs_binary_open(path, &file));
	AUTO(pgs_profile_freep) struct pgs_profile *scratch = pgs_profile_new();
	const struct pgs_module *module = scratch ? pgs_binary_module(file, scratch) : NULL;
	TRY_ALLOC(module);
	struct pgs_binary *with_debug_file;
	AUTO(pgs_debug_info_freep) struct pgs_debug_info *info = NULL;
	TRY(pgs_binaries_find(ctx->binaries, module, &with_debug_file));
	return pgs_debug_info_new(with_debug_file, &info);
}

/* The products that a profile can be written for. The hottest must be one. */
static struct pgs_err *list_usable(const struct pgs_context *ctx, const struct family *family,
				   const struct products *products, pgs_text_list *out)
{
	pgs_vec_each(product, products) {
		AUTO(pgs_err_freep) struct pgs_err *err = require_lines(ctx, product->path);
		if (!err)
			TRY_ALLOC(pgs_vec_push(out, product->path));
		else if (product != products->at)
			pgs_say(ctx, PGS_WARNING, "%s, so it gets no profile",
				pgs_err_message(err));
		else
			return pgs_hintf(
				pgs_errf(PGS_EMISMATCH,
					 "the build ignored the flags, or stripped its program: %s",
					 pgs_err_message(err)),
				"it must pass %s to the compiler; see 'Build systems' in the manual",
				family->variables);
	}
	return NULL;
}

/* A profile from production has the same programs at other paths, and in older releases. */
static struct pgs_err *list_sampled(const struct pgs_profile *profile, const pgs_text_list *paths,
				    bool by_name, pgs_text_list *out)
{
	pgs_vec_each(path, paths) {
		pgs_vec_each(module, &profile->modules) {
			if (by_name ? pgs_have_one_name(*path, (*module)->name) :
				      pgs_module_is_called(*module, *path))
				TRY_ALLOC(pgs_vec_push(out, by_name ? (*module)->name : *path));
		}
	}
	return NULL;
}

static bool has_machine_code(const struct pgs_profile *profile)
{
	pgs_vec_each(module, &profile->modules) {
		if ((*module)->space == PGS_SPACE_NATIVE)
			return true;
	}
	return false;
}

/* The advice of a conversion is for those who run it by hand. */
static void pass_warnings(const struct pgs_context *ctx, enum pgs_level level, const char *text)
{
	pgs_say(ctx->data, level == PGS_NOTE ? PGS_DETAIL : level, "%s", text);
}

static bool is_repeat(const struct pgs_buf *all, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		if (all[i].size == all[n].size &&
		    memcmp(all[i].data, all[n].data, all[n].size) == 0)
			return true;
	}
	return false;
}

struct pgs_err *show_profile(const struct work *work, const struct pgs_context *ctx,
			     const struct family *family, struct pgs_profile *profile)
{
	const struct optimize_options *options = work->options;
	struct pgs_context quiet = *ctx;
	quiet.message = NULL; /* the conversion gives the same warnings */
	return options->on_profile ?
		       options->on_profile(options->data, &quiet, profile,
					   pgs_format_named(family->recipes[0].format)) :
		       NULL;
}

struct pgs_err *convert_by_recipes(const struct work *work, const struct family *family,
				   const struct products *products, struct pgs_profile *profile,
				   struct pgs_buf out[OPTIMIZE_MAX_RECIPES])
{
	struct pgs_options options = work->ctx->options;
	bool is_foreign = work->options->inputs.n;
	AUTO_VEC pgs_text_list usable = { 0 };
	AUTO_VEC pgs_text_list sampled = { 0 };
	TRY(list_usable(work->ctx, family, products, &usable));
	TRY(list_sampled(profile, &usable, is_foreign, &sampled));
	if (!options.modules.names.n && !options.modules.all)
		options.modules.names = sampled;
	if (is_foreign && has_machine_code(profile))
		options.next_builds = usable;
	size_t wanted = work->options->all_recipes ? OPTIMIZE_MAX_RECIPES : 1;
	for (size_t i = 0; i < wanted && family->recipes[i].name; i++) {
		const struct recipe *recipe = &family->recipes[i];
		struct pgs_context ctx = *work->ctx;
		ctx.options = options;
		ctx.data = (void *)work->ctx;
		ctx.message = i ? NULL : pass_warnings;
		ctx.options.no_inline_marks |= recipe->no_inline_marks;
		AUTO(pgs_prepared_freep) struct pgs_prepared *prepared = NULL;
		TRY(pgs_prepare(&ctx, profile, &prepared));
		TRY(pgs_format_named(recipe->format)->write(prepared, "-", &out[i]));
		TRY(pgs_buf_check(&out[i]));
		if (is_repeat(out, i))
			out[i].size = 0;
		if (!i)
			TRY(show_profile(work, &ctx, family, profile));
	}
	return NULL;
}
