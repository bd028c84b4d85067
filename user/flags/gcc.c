/* Flags for gcc. Checked against releases 12 and 16. */
#include "flags/family.h"

#include "flags/wrap_gcc.h"
#include "formats/gcc/lines.h"

/*
 * -fprofile-use turns these on. -fauto-profile did so too before gcc 16, which distrusts the trip
 * counts of short branch records; our traces see whole loops. -funroll-loops is not among them,
 * since naming it unrolls more than -fprofile-use does.
 */
static const char *const loop_flags[] = {
	"-fpeel-loops",
	"-fpredictive-commoning",
	"-fsplit-loops",
	"-funswitch-loops",
	"-fversion-loops-for-strides",
	"-floop-interchange",
	"-floop-unroll-and-jam",
	"-ftree-loop-distribution",
	"-fvect-cost-model=dynamic",
	NULL,
};

static struct pgs_err *recognise(struct compiler *compiler, bool *out)
{
	return compiler_defines(compiler, "#define __GNUC__ ", out);
}

static struct pgs_err *use_wrapper(struct compiler *compiler, const struct profile_file *profile)
{
	AUTO_FREE char *plain = NULL;
	TRY(flags_own_path(&plain));
	/* The wrapper overrides the first flag. That makes ccache hash the file, and serves an LTO
	 * link. */
	const char *wrap =
		pgs_internf(&compiler->pool, "-fprofile-use=%s -wrapper %s," WRAP_GCC_COMMAND ",%s",
			    profile->path, plain, profile->path);
	TRY_ALLOC(wrap);
	return compiler_require(compiler, wrap);
}

static struct pgs_err *choose(struct compiler *compiler, const struct profile_file *profile)
{
	TRY(compiler_add(compiler, "-g"));
	if (!profile)
		return NULL;
	struct pgs_cursor all;
	TRY(pgs_wrapf(pgs_input_rest(profile->input, &all), "%s", profile->given));
	if (pgs_gcc_find_lines(all).size)
		return use_wrapper(compiler, profile);
	const char *use = pgs_internf(&compiler->pool, "-fauto-profile=%s", profile->path);
	TRY_ALLOC(use);
	TRY(pgs_hintf(pgs_wrapf(compiler_require(compiler, use), "%s", profile->given),
		      "releases differ in their format: record a build by this one, or convert "
		      "with --to gcc --gcc-version=$(%s -dumpversion)",
		      compiler->name));
	/* gcc 16 would repeat the recorded inlining before it has optimised the callees. */
	TRY(compiler_offer(compiler, "-fno-auto-profile-inlining", NULL));
	return compiler_offer_each(compiler, "", loop_flags, NULL);
}

const struct flags_family flags_gcc = {
	.name = "gcc",
	.formats = { "gcc" },
	.recognise = recognise,
	.choose = choose,
};
