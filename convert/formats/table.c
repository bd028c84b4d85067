/* Lists the formats, and picks the one that reads an input or bears a name. */
#include "formats/format.h"

#include <regex.h>

extern const struct pgs_format pgs_format_bolt, pgs_format_callgrind, pgs_format_dotnet,
	pgs_format_fdata, pgs_format_gcc, pgs_format_gcc_use, pgs_format_gcda, pgs_format_gcov,
	pgs_format_lcov, pgs_format_llvm, pgs_format_llvm_cov, pgs_format_llvm_extbinary,
	pgs_format_llvm_ranges, pgs_format_llvm_use, pgs_format_mibc, pgs_format_nettrace,
	pgs_format_order, pgs_format_order_ld, pgs_format_perf, pgs_format_perf_script,
	pgs_format_pgs, pgs_format_pprof, pgs_format_profdata, pgs_format_proftext;

const struct pgs_format *const pgs_formats[] = {
	&pgs_format_bolt,
	&pgs_format_callgrind,
	&pgs_format_dotnet,
	&pgs_format_fdata,
	&pgs_format_gcc,
	&pgs_format_gcc_use,
	&pgs_format_gcda,
	&pgs_format_gcov,
	&pgs_format_lcov,
	&pgs_format_llvm,
	&pgs_format_llvm_cov,
	&pgs_format_llvm_extbinary,
	&pgs_format_llvm_ranges,
	&pgs_format_llvm_use,
	&pgs_format_mibc,
	&pgs_format_nettrace,
	&pgs_format_order,
	&pgs_format_order_ld,
	&pgs_format_perf,
	&pgs_format_perf_script,
	&pgs_format_pgs,
	&pgs_format_pprof,
	&pgs_format_profdata,
	&pgs_format_proftext,
	NULL,
};

const struct pgs_format *pgs_format_named(const char *name)
{
	for (const struct pgs_format *const *format = pgs_formats; *format; format++) {
		if (strcmp((*format)->name, name) == 0)
			return *format;
	}
	return NULL;
}

const struct pgs_format *pgs_format_to_write(const char *name)
{
	static const char *const aliases[][2] = {
		{ "clang", "llvm" }, { "rust", "llvm" }, { "rustc", "llvm" }, { "go", "pprof" }
	};
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (strcmp(name, aliases[i][0]) == 0)
			name = aliases[i][1];
	}
	const struct pgs_format *format = pgs_format_named(name);
	return format && format->write ? format : NULL;
}

static const struct pgs_format *detect(struct pgs_cursor head)
{
	head.size = PGS_MIN(head.size, PGS_DETECT_BYTES);
	/* It begins with a function's name, and MZ_FREE or SF would pass for another's magic. */
	if (pgs_format_llvm.detect(head))
		return &pgs_format_llvm;
	for (const struct pgs_format *const *format = pgs_formats; *format; format++) {
		if ((*format)->detect && (*format)->detect(head))
			return *format;
	}
	return NULL;
}

static struct pgs_err *not_a_profile(const char *name, struct pgs_cursor head)
{
	if (!head.size)
		return pgs_hintf(pgs_errf(PGS_EFORMAT, "%s: the file is empty", name),
				 "check the step that wrote it");
	if (head.size >= 4 && memcmp(head.data, "\177ELF", 4) == 0)
		return pgs_hintf(
			pgs_errf(PGS_EFORMAT, "%s: a binary, not a profile", name),
			"give binaries with the option 'binary', and make a profile with 'pgoscope record'");
	TRY(pgs_wrapf(pgs_input_why_unreadable(head), "%s", name));
	if (memchr(head.data, '\r', head.size) && !memchr(head.data, '\n', head.size) &&
	    !memchr(head.data, 0, head.size))
		return pgs_hintf(
			pgs_errf(PGS_EFORMAT, "%s: its lines end in bare carriage returns", name),
			"save it with LF or CRLF line ends");
	return pgs_hintf(pgs_errf(PGS_EFORMAT, "%s: not a known profile format", name),
			 "pgoscope(1) lists the formats that can be read");
}

struct pgs_err *pgs_profile_read(const struct pgs_context *ctx, struct pgs_input *in,
				 struct pgs_profile **out)
{
	const char *name = pgs_input_name(in);
	struct pgs_cursor head;
	TRY(pgs_wrapf(pgs_input_peek(in, PGS_DETECT_BYTES, &head), "%s", name));
	const struct pgs_format *format = detect(head);
	if (!format)
		return not_a_profile(name, head);
	AUTO(pgs_profile_freep) struct pgs_profile *profile = pgs_profile_new();
	TRY_ALLOC(profile);
	struct pgs_err *err = format->read(ctx, in, profile);
	if (err && pgs_err_code(err) == PGS_EFORMAT)
		err = pgs_hintf(err, "make or copy the file again");
	TRY(pgs_wrapf(err, "%s: reading %s", name, format->name));
	*out = TAKE(profile);
	return NULL;
}

struct pgs_err *pgs_profile_load(const struct pgs_context *ctx, const char *path,
				 struct pgs_profile **out)
{
	AUTO(pgs_input_freep) struct pgs_input *in = NULL;
	TRY(pgs_input_open(path, &in));
	return pgs_profile_read(ctx, in, out);
}

bool pgs_format_reads(const struct pgs_format *format, struct pgs_input *in)
{
	struct pgs_cursor head;
	AUTO(pgs_profile_freep) struct pgs_profile *profile = pgs_profile_new();
	AUTO(pgs_err_freep) struct pgs_err *err = pgs_input_peek(in, PGS_DETECT_BYTES, &head);
	if (err || !profile || !format || detect(head) != format)
		return false;
	err = format->read(&(struct pgs_context){ 0 }, in, profile);
	return !err;
}

bool pgs_format_lines_match(struct pgs_input *in, const char *pattern)
{
	AUTO(regfree) regex_t record = { 0 };
	if (regcomp(&record, pattern, REG_EXTENDED | REG_NOSUB))
		return false;
	for (char *line;;) {
		AUTO(pgs_err_freep) struct pgs_err *err = pgs_input_line(in, &line);
		if (err || !line || regexec(&record, line, 0, NULL, 0))
			return !err && !line;
	}
}

struct pgs_output pgs_format_output(const struct pgs_format *format, const char *path)
{
	return (struct pgs_output){ .path = path,
				    .format = format->name,
				    .is_own = format->is_own,
				    .detect = format->detect,
				    .binary = format->binary };
}
