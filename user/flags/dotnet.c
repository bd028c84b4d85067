/* Properties for dotnet publish. Checked against the .NET SDK 10.0. */
#include "flags/family.h"

#include "base/text.h"
#include "dotnet/formats/mibc/mibc.h"

__asm__(".pushsection .rodata\n"
	".globl dotnet_targets\n"
	".hidden dotnet_targets\n"
	"dotnet_targets: .incbin \"user/flags/pgoscope.targets\"\n"
	".byte 0\n"
	".popsection");
extern const char dotnet_targets[];

/* It comes first, and by name, since dotnet takes another compiler's words for a tool to start. */
static struct pgs_err *recognise(struct compiler *compiler, bool *out)
{
	if (strcmp(pgs_basename(compiler->command.at[compiler->command.n - 1]), "dotnet") != 0)
		return NULL;
	return compiler_prints(compiler, "--list-runtimes", "Microsoft.NETCore.App ", out);
}

/* The compilers look an archive's entry up by the file's name, and crash without it. */
static struct pgs_err *check_name(struct compiler *compiler, const struct profile_file *profile)
{
	struct pgs_cursor head;
	TRY(pgs_input_peek(profile->input, PGS_DETECT_BYTES, &head));
	const char *entry = pgs_internf(&compiler->pool, "%s.dll", pgs_basename(profile->path));
	TRY_ALLOC(entry);
	const char *found = pgs_zip_first_name(head, &compiler->pool);
	if (!found || strcmp(found, entry) == 0)
		return NULL;
	return pgs_hintf(
		pgs_errf(PGS_EMISMATCH,
			 "%s is zipped, and works only under the name that it was written with",
			 profile->given),
		"'pgoscope convert --to mibc --assembly FOLDER' writes a file that works under any name");
}

static struct pgs_err *choose(struct compiler *compiler, const struct profile_file *profile)
{
	TRY(compiler_add(compiler, "-p:DebugType=portable -p:NativeDebugSymbols=true"));
	if (!profile)
		return NULL;
	TRY(check_name(compiler, profile));
	AUTO_FREE char *targets = NULL;
	/* The SDK takes profiles as items, which no command line can give. */
	TRY(flags_keep(compiler->ctx, "msbuild", dotnet_targets, strlen(dotnet_targets), &targets));
	const char *use = pgs_internf(
		&compiler->pool, "-p:CustomAfterMicrosoftCommonTargets=%s -p:PgoscopeProfile=%s",
		targets, profile->path);
	TRY_ALLOC(use);
	return compiler_add(compiler, use);
}

const struct flags_family flags_dotnet = {
	.name = "dotnet",
	.formats = { "mibc" },
	.recognise = recognise,
	.choose = choose,
};
