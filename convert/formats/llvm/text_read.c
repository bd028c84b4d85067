/* Reads the text form of LLVM's sample profile. */
#include "base/text.h"
#include "formats/llvm/extbinary.h"
#include "formats/llvm/records.h"

#include <inttypes.h>

struct reader {
	struct pgs_module *module;
	bool by_probes, lacks_checksum; /* the latter of the outermost function that is open */
	struct pgs_function *function; /* the innermost one that is open */
};

static struct pgs_err *expected(const char *form)
{
	return pgs_errf(PGS_EFORMAT, "expected %s", form);
}

/* Cuts ":NUMBER" off the end of a text, and leaves at least one byte. */
static bool cut_count(char *text, uint64_t *count)
{
	char *colon = strrchr(text, ':');
	if (!colon || colon == text || !pgs_parse_u64(colon + 1, 10, count))
		return false;
	*colon = '\0';
	return true;
}

static bool cut_header(char *line, uint64_t *total, uint64_t *head)
{
	return *line != ' ' && cut_count(line, head) && cut_count(line, total);
}

/* Drops trailing blanks. False for a comment or an empty line. */
static bool trim(char *line)
{
	return pgs_trim_end(line) && line[strspn(line, " ")] != '#';
}

bool pgs_llvm_is_for_use(struct pgs_cursor file)
{
	return pgs_begins_with(file, PGS_LLVM_USE_MARK);
}

bool pgs_llvm_has_probes(struct pgs_cursor file)
{
	static const char sign[] = "\n " PGS_LLVM_CHECKSUM_WORD;
	if (pgs_extbinary_detect(file))
		return pgs_extbinary_has_probes(file);
	return memmem(file.data, PGS_MIN(file.size, PGS_INPUT_MAX_LINE), sign, strlen(sign));
}

bool pgs_llvm_text_detect(struct pgs_cursor head)
{
	AUTO_FREE char *copy = head.size ? strndup((const char *)head.data, head.size) : NULL;
	uint64_t total, entries;
	bool header_seen = false;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (!trim(line))
			continue;
		if (header_seen && *line == ' ')
			return true;
		if (!cut_header(line, &total, &entries))
			return header_seen && !rest;
		header_seen = true;
	}
	return header_seen;
}

/* Names that are not mangled may hold spaces, so a tally ends with the word that has its count. */
static struct pgs_err *read_tallies(struct pgs_function *function, enum pgs_kind kind,
				    uint64_t offset, char *text)
{
	char *name = text += strspn(text, " ");
	while (*text) {
		char *end = text + strcspn(text, " "), *next = end + strspn(end, " ");
		char separator = *end;
		uint64_t count;
		*end = '\0';
		if (cut_count(text, &count)) {
			TRY(pgs_llvm_add(function, kind, offset, name, count));
			name = next;
		} else {
			*end = separator;
		}
		text = next;
	}
	return *name ? expected("NAME:COUNT") : NULL;
}

/* Moves *text past it, and past the spaces that follow. */
static struct pgs_err *read_location(const char **text, uint64_t *offset)
{
	uint64_t line_offset, discriminator = 0;
	if (!pgs_scan_u64(text, 10, &line_offset) ||
	    (pgs_skip_prefix(text, ".") && !pgs_scan_u64(text, 10, &discriminator)) ||
	    !pgs_skip_prefix(text, ":"))
		return expected("OFFSET[.DISCRIMINATOR]: and a count or an inlined call");
	*text += strspn(*text, " ");
	return pgs_llvm_offset(line_offset, discriminator, offset);
}

/* They follow a record of the function that they are for. */
static struct pgs_err *read_sizes(struct reader *reader, const char *text)
{
	struct pgs_element size = { .kind = PGS_KIND_VALUE, .layer = PGS_LAYER_LBR };
	if (!reader->function)
		return expected("NAME:TOTAL:HEAD");
	text += strspn(text, " ");
	TRY(read_location(&text, &size.offset));
	for (; *text; text += strspn(text, " ")) {
		if (!pgs_scan_u64(&text, 10, &size.other) || !pgs_skip_prefix(&text, ":") ||
		    !pgs_scan_u64(&text, 10, &size.count))
			return expected("SIZE:COUNT");
		size.weight = size.count;
		TRY_ALLOC(pgs_function_add(reader->function, &size));
	}
	return NULL;
}

static struct pgs_err *read_record(struct reader *reader, char *line)
{
	const char *text = line;
	uint64_t offset = 0, count;
	TRY(read_location(&text, &offset));
	char *rest = line + (text - line);

	if (*text >= '0' && *text <= '9') {
		if (!pgs_scan_u64(&text, 10, &count) || (*text && *text != ' '))
			return expected("a count of at most 64 bits");
		TRY(pgs_llvm_add(reader->function, PGS_KIND_BLOCK, offset, NULL, count));
		return read_tallies(reader->function, PGS_KIND_TARGET, offset,
				    line + (text - line));
	}
	if (pgs_starts_with(rest, PGS_LLVM_VTABLES_WORD))
		return read_tallies(reader->function, PGS_KIND_TYPE, offset,
				    rest + strlen(PGS_LLVM_VTABLES_WORD));
	if (!cut_count(rest, &count))
		return expected("a count, or an inlined call's NAME:TOTAL");
	TRY(pgs_llvm_add_function(reader->module, reader->function, offset, rest,
				  &reader->function));
	return pgs_llvm_add(reader->function, PGS_KIND_TOTAL, 0, NULL, count);
}

/* A calling context, [CALLER:OFFSET @ ... @ NAME], counts for its last function; "" if none. */
static const char *function_of(char *header)
{
	static const char separator[] = " @ ";
	char *name = header + 1, *end = header + strlen(header) - 1;
	if (*header != '[')
		return header;
	if (*end != ']')
		return "";
	*end = '\0';
	for (char *next; (next = strstr(name, separator));)
		name = next + strlen(separator);
	return name;
}

static struct pgs_err *mixed(void)
{
	return pgs_hintf(pgs_errf(PGS_EFORMAT, "only some functions count pseudo-probes"),
			 "keep profiles by probes and by lines in separate files");
}

static struct pgs_err *read_metadata(struct reader *reader, const char *line)
{
	bool is_checksum = pgs_starts_with(line, PGS_LLVM_CHECKSUM_WORD);
	if (!is_checksum && !pgs_starts_with(line, PGS_LLVM_ATTRIBUTES_WORD))
		return NULL;
	const char *text = strchr(line, ':') + 1;
	uint64_t value;
	if (!pgs_parse_u64(text + strspn(text, " "), 10, &value))
		return expected("a number");
	if (!is_checksum)
		return pgs_llvm_add_attributes(reader->function, value);
	reader->lacks_checksum &= reader->function->depth != 0;
	return reader->by_probes ? pgs_llvm_add_checksum(reader->function, value) : mixed();
}

static struct pgs_err *read_line(struct reader *reader, char *line)
{
	if (*line == '#')
		return read_sizes(reader, line + strlen(PGS_LLVM_SIZES_PREFIX));
	size_t indent = strspn(line, " ");
	if (!indent) {
		uint64_t total, head;
		if (!cut_header(line, &total, &head))
			return expected("NAME:TOTAL:HEAD");
		const char *name = function_of(line);
		if (!*name)
			return expected("[CALLER:OFFSET @ NAME]:TOTAL:HEAD");
		if (reader->lacks_checksum)
			return mixed();
		reader->lacks_checksum = reader->by_probes;
		TRY(pgs_llvm_add_function(reader->module, NULL, 0, name, &reader->function));
		TRY(pgs_llvm_add(reader->function, PGS_KIND_TOTAL, 0, NULL, total));
		return pgs_llvm_add(reader->function, PGS_KIND_ENTRY, 0, NULL, head);
	}
	if (!reader->function)
		return expected("NAME:TOTAL:HEAD");
	while (reader->function->depth >= indent)
		reader->function = reader->function->key.caller;
	return line[indent] == '!' ? read_metadata(reader, line + indent) :
				     read_record(reader, line + indent);
}

struct pgs_err *pgs_llvm_text_read(const struct pgs_context *ctx, struct pgs_input *in,
				   struct pgs_profile *profile)
{
	struct pgs_cursor head;
	TRY(pgs_input_peek(in, PGS_INPUT_MAX_LINE, &head));
	struct reader reader = { .by_probes = pgs_llvm_has_probes(head) };
	bool has_sizes = pgs_llvm_is_for_use(head);
	TRY(pgs_llvm_add_module(profile, reader.by_probes, &reader.module));
	for (;;) {
		char *line;
		TRY(pgs_input_line(in, &line));
		if (!line)
			break;
		if (!trim(line) && !(has_sizes && pgs_starts_with(line, PGS_LLVM_SIZES_PREFIX " ")))
			continue;
		TRY(pgs_wrapf(read_line(&reader, line), "line %" PRIu64,
			      pgs_input_line_number(in)));
		if (pgs_input_line_unterminated(in))
			pgs_say(ctx, PGS_WARNING, "%s ends without a newline, and may be cut short",
				pgs_input_name(in));
	}
	return reader.lacks_checksum ? mixed() : NULL;
}
