/* Flags for clang. Checked against releases 14, 19 and 22, with GNU ld, gold and lld. */
#include "flags/family.h"

#include "flags/flags.h"
#include "formats/llvm/records.h"

#include <string.h>

#define UNIQUE_NAMES "-funique-internal-linkage-names"

__asm__(".pushsection .rodata\n"
	".globl clang_hook, clang_hook_end\n"
	".hidden clang_hook, clang_hook_end\n"
	"clang_hook: .incbin \"clang_hook.so\"\n"
	"clang_hook_end:\n"
	".popsection");
extern const char clang_hook[], clang_hook_end[];

static struct pgs_err *recognise(struct compiler *compiler, bool *out)
{
	return compiler_defines(compiler, "#define __clang__ ", out);
}

static bool mentions(struct pgs_cursor profile, const char *text)
{
	return memmem(profile.data, profile.size, text, strlen(text));
}

void flags_put_without_unique_names(struct pgs_buf *out, const char *line)
{
	const char *flag = strstr(line, " " UNIQUE_NAMES);
	pgs_put(out, line, flag ? (size_t)(flag - line) : strlen(line));
	if (flag)
		pgs_put_text(out, flag + strlen(" " UNIQUE_NAMES));
}

static struct pgs_err *links_with(struct compiler *compiler, const char *linker, const char *words,
				  bool *out)
{
	AUTO(program_result_fini) struct program_result result = { 0 };
	const char *all = pgs_internf(&compiler->pool, "%s %s", linker, words);
	TRY_ALLOC(all);
	TRY(compiler_run(compiler, all, &result));
	*out = !result.status;
	return NULL;
}

/* What the driver gives the linker as -m, or NULL. */
static struct pgs_err *find_emulation(struct compiler *compiler, const char **out)
{
	static const char option[] = "\"-m\" \"";
	AUTO(program_result_fini) struct program_result result = { 0 };
	TRY(compiler_run(compiler, "-###", &result));
	const char *name = strstr(pgs_buf_text(&result.messages), option);
	*out = NULL;
	if (name) {
		name += strlen(option);
		TRY_ALLOC(*out = pgs_intern_n(&compiler->pool, name, strcspn(name, "\"")));
	}
	return NULL;
}

/*
 * An LTO link loads the profile again. The driver passes on its path, but none of LLVM's options.
 *
 * -plugin-opt does, wherever the command as given takes it. GNU ld and gold refuse it without LTO,
 * and yet the build may add -flto and -fuse-ld=lld by itself. Then -mllvm=OPTION serves: lld obeys
 * it, and the other two take it for the name of an emulation, which a last -m puts right again.
 */
static struct pgs_err *reach_the_link(struct compiler *compiler, uint64_t taken)
{
	AUTO(pgs_buf_fini) struct pgs_buf for_plugin = { 0 };
	AUTO(pgs_buf_fini) struct pgs_buf for_lld = { 0 };
	for (size_t i = 0; llvm_profile_options[i]; i++) {
		if (!(taken >> i & 1))
			continue;
		pgs_putf(&for_plugin, "%s,-plugin-opt=%s", for_plugin.size ? "" : "-Wl",
			 llvm_profile_options[i]);
		pgs_putf(&for_lld, "%s,-mllvm=%s", for_lld.size ? "" : "-Wl",
			 llvm_profile_options[i]);
	}
	TRY(pgs_buf_check(&for_plugin));
	bool works;
	TRY(links_with(compiler, "", pgs_buf_text(&for_plugin), &works));
	if (works)
		return compiler_add(compiler, pgs_buf_text(&for_plugin));

	const char *emulation;
	TRY(find_emulation(compiler, &emulation));
	if (!emulation)
		return NULL;
	pgs_putf(&for_lld, ",-m,%s", emulation);
	TRY(pgs_buf_check(&for_lld));
	TRY(links_with(compiler, "-fuse-ld=lld", pgs_buf_text(&for_lld), &works));
	if (works)
		TRY(links_with(compiler, "", pgs_buf_text(&for_lld), &works));
	return works ? compiler_add(compiler, pgs_buf_text(&for_lld)) : NULL;
}

/*
 * In the order of the profile's call graph, LLVM may skip a function whose name is the start of
 * another's, as with a coroutine and its helpers, or a function and its OpenMP regions.
 */
static struct pgs_err *keep_every_function(struct compiler *compiler, struct pgs_cursor profile)
{
	return mentions(profile, ".resume") || mentions(profile, ".omp_outlined") ?
		       compiler_offer(compiler, "-mllvm -use-profiled-call-graph=false", NULL) :
		       NULL;
}

static struct pgs_err *compiles_with(struct compiler *compiler, const char *words, bool *out)
{
	return links_with(compiler, compiler->action, words, out);
}

/* From release 18, which writes its graphs to a file. */
static struct pgs_err *add_plugin(struct compiler *compiler)
{
	bool works, names_kind;
	TRY(compiles_with(compiler, "-mllvm -ir-dump-directory=.", &works));
	if (!works)
		return pgs_errf(PGS_EUNSUPPORTED, "that takes release 18");
	TRY(compiles_with(compiler, "-Xclang -fprofile-instrument-use=none", &names_kind));
	AUTO_FREE char *self = NULL;
	AUTO_FREE char *hook = NULL;
	TRY(flags_own_path(&self));
	TRY(flags_keep(compiler->ctx, "plugins", clang_hook,
		       (uintptr_t)clang_hook_end - (uintptr_t)clang_hook, &hook));
	const char *words = pgs_internf(
		&compiler->pool, "-fno-integrated-cc1 -fplugin=%s -fplugin-arg-pgoscope-%s%s", hook,
		self, names_kind ? " -fplugin-arg-pgoscope--fprofile-instrument-use=llvm" : "");
	TRY_ALLOC(words);
	TRY(compiler_offer(compiler, words, &works));
	return works ? NULL : pgs_errf(PGS_EUNSUPPORTED, "it failed with the plugin %s", hook);
}

static struct pgs_err *use_profile(struct compiler *compiler, const struct profile_file *profile,
				   struct pgs_cursor all)
{
	const char *use = pgs_internf(&compiler->pool, "-fprofile-sample-use=%s", profile->path);
	TRY_ALLOC(use);
	TRY(pgs_hintf(pgs_wrapf(compiler_require(compiler, use), "%s", profile->given),
		      "convert the recording again, with --to llvm and no other option"));
	TRY(keep_every_function(compiler, all));
	uint64_t taken = 0;
	TRY(compiler_offer_each(compiler, "-mllvm ", llvm_profile_options, &taken));
	TRY(taken ? reach_the_link(compiler, taken) : NULL);
	AUTO(pgs_err_freep)
	struct pgs_err *err = pgs_llvm_is_for_use(all) ? add_plugin(compiler) : NULL;
	if (err)
		pgs_say(compiler->ctx, PGS_NOTE,
			"%s gets only the sample profile, and no counters: %s", compiler->name,
			pgs_err_message(err));
	return NULL;
}

static struct pgs_err *choose(struct compiler *compiler, const struct profile_file *profile)
{
	/* Compiling and linking each leave some flags unused. The user's own should still warn. */
	bool bracketed;
	TRY(compiler_offer(compiler, "--start-no-unused-arguments", &bracketed));
	if (!bracketed)
		TRY(compiler_add(compiler, "-Qunused-arguments"));
	TRY(compiler_add(compiler, "-g"));
	struct pgs_cursor all = { 0 };
	if (profile)
		TRY(pgs_wrapf(pgs_input_rest(profile->input, &all), "%s", profile->given));
	TRY(profile && pgs_llvm_has_probes(all) ?
		    compiler_require(compiler, "-fpseudo-probe-for-profiling") :
		    compiler_offer(compiler, "-fdebug-info-for-profiling", NULL));
	/* The flag renames static functions, so a build must have it just if the recorded one did.
	 */
	if (!profile || mentions(all, ".__uniq."))
		TRY(compiler_offer(compiler, UNIQUE_NAMES, NULL));
	if (profile)
		TRY(use_profile(compiler, profile, all));
	return bracketed ? compiler_add(compiler, "--end-no-unused-arguments") : NULL;
}

const struct flags_family flags_clang = {
	.name = "clang",
	.formats = { "llvm", "llvm-extbinary" },
	.recognise = recognise,
	.choose = choose,
};
