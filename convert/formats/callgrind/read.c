/* The output of valgrind's callgrind. Checked against valgrind 3.19. */
#include "base/text.h"
#include "formats/callgrind/counts.h"
#include "formats/import/text.h"

#define COMMAND "valgrind --tool=callgrind --dump-instr=yes --collect-jumps=yes"

/* "(ID) name" defines an ID, and "(ID)" uses it. Objects and functions number theirs apart. */
struct alias {
	uint64_t is_object, id;
	const char *name;
};

struct object_entry {
	const char *path;
	struct pgs_callgrind_object *object;
};

struct reader {
	struct pgs_pool pool;
	struct pgs_table aliases, objects_by_path;
	pgs_callgrind_objects objects;
	struct pgs_callgrind_object *object, *called_object;
	const char *called_name;
	size_t positions, count_column;
	bool has_addresses, has_events, has_jumps, wants_totals, in_part;
	uint64_t vaddr;
	/* A jump or call takes two lines, and the second has its source. */
	struct pgs_callgrind_transfer transfer;
	bool transfer_open;
	/*
	 * A count that follows a call at its address is the cost of a skipped PLT stub, unless
	 * another call follows it.
	 */
	bool after_call;
	uint64_t held_count;
	uint64_t pid, runs;
};

static void reader_fini(struct reader *reader)
{
	pgs_vec_each(object, &reader->objects) {
		pgs_table_fini(&(*object)->insns);
		pgs_table_fini(&(*object)->transfers);
	}
	pgs_vec_fini(&reader->objects);
	pgs_table_fini(&reader->aliases);
	pgs_table_fini(&reader->objects_by_path);
	pgs_pool_fini(&reader->pool);
}

static bool detect(struct pgs_cursor head)
{
	AUTO_FREE char *text = pgs_import_head(head);
	return text && (pgs_starts_with(text, "# callgrind format") ||
			(pgs_starts_with(text, "version: ") && strstr(text, "\nevents:")));
}

static bool scan_number(const char **text, uint64_t *out)
{
	unsigned base = pgs_import_skip(text, "0x") ? 16 : 10;
	return pgs_scan_u64(text, base, out) && pgs_import_skip(text, "");
}

/* Gives the address, which comes first, and passes over the other positions. */
static bool scan_position(const struct reader *reader, const char **text, uint64_t *vaddr)
{
	*vaddr = reader->vaddr;
	for (size_t i = 0; i < reader->positions; i++) {
		uint64_t value;
		if (pgs_import_skip(text, "*"))
			continue;
		bool forward = pgs_import_skip(text, "+");
		bool back = !forward && pgs_import_skip(text, "-");
		if (!scan_number(text, &value))
			return false;
		if (i == 0)
			*vaddr = forward ? *vaddr + value : back ? *vaddr - value : value;
	}
	return true;
}

static struct pgs_err *read_name(struct reader *reader, const char *text, bool is_object,
				 const char **out)
{
	struct alias key = { .is_object = is_object };
	const char *rest = text;
	bool numbered = pgs_import_skip(&rest, "(") && pgs_scan_u64(&rest, 10, &key.id) &&
			pgs_import_skip(&rest, ")");
	if (numbered && !*rest) {
		const struct alias *known = pgs_table_find(&reader->aliases, &key);
		if (!known)
			return pgs_errf(PGS_EFORMAT, "the name %s was never defined", text);
		*out = known->name;
		return NULL;
	}
	text = numbered ? rest : text;
	/* A depth of recursion or a caller follows a quote; an address stands for no name. */
	size_t length = is_object		    ? strlen(text) :
			pgs_starts_with(text, "0x") ? 0 :
						      strcspn(text, "'");
	TRY_ALLOC(*out = pgs_intern_n(&reader->pool, text, length));
	if (numbered) {
		struct alias *alias = pgs_table_put(&reader->aliases, &key);
		TRY_ALLOC(alias);
		alias->name = *out;
	}
	return NULL;
}

static struct pgs_err *read_object(struct reader *reader, const char *text,
				   struct pgs_callgrind_object **out)
{
	struct object_entry key = { 0 };
	TRY(read_name(reader, text, true, &key.path));
	struct object_entry *entry = pgs_table_put(&reader->objects_by_path, &key);
	TRY_ALLOC(entry);
	if (!entry->object) {
		struct pgs_callgrind_object empty = {
			.path = key.path,
			.insns = PGS_TABLE(struct pgs_callgrind_insn, count),
			.transfers = PGS_TABLE(struct pgs_callgrind_transfer, count),
		};
		TRY_ALLOC(entry->object = pgs_pool_copy(&reader->pool, &empty, sizeof(empty)));
		TRY_ALLOC(pgs_vec_push(&reader->objects, entry->object));
	}
	*out = entry->object;
	return NULL;
}

static struct pgs_err *check_columns(const struct reader *reader)
{
	if (!reader->has_events)
		return pgs_import_expected("an events: line before the counts");
	if (!reader->has_addresses)
		return pgs_hintf(pgs_errf(PGS_EUNSUPPORTED, "its counts have no addresses"),
				 "run " COMMAND);
	return NULL;
}

static struct pgs_err *add_count(struct reader *reader, uint64_t count)
{
	if (!count)
		return NULL;
	struct pgs_callgrind_insn *insn = pgs_table_put(&reader->object->insns, &reader->vaddr);
	TRY_ALLOC(insn);
	insn->count = pgs_sat_add(insn->count, count);
	return NULL;
}

static struct pgs_err *close_transfer(struct reader *reader)
{
	reader->transfer_open = false;
	reader->transfer.from = reader->vaddr;
	if (!reader->transfer.count)
		return NULL;
	struct pgs_callgrind_transfer *kept =
		pgs_table_put(&reader->object->transfers, &reader->transfer);
	TRY_ALLOC(kept);
	kept->count = pgs_sat_add(kept->count, reader->transfer.count);
	kept->name = reader->transfer.name;
	kept->conditional |= reader->transfer.conditional;
	return NULL;
}

static struct pgs_err *read_counts(struct reader *reader, const char *text)
{
	TRY(check_columns(reader));
	uint64_t before = reader->vaddr, count = 0, value;
	if (!scan_position(reader, &text, &reader->vaddr))
		return pgs_import_expected("a position");
	for (size_t column = 0; *text; column++) {
		if (!scan_number(&text, &value))
			return pgs_import_expected("a count of at most 64 bits");
		count = column == reader->count_column ? value : count;
	}
	bool again = reader->after_call && reader->vaddr == before;
	reader->after_call = reader->transfer_open && reader->transfer.callee;
	reader->held_count = again && !reader->transfer_open ? count : 0;
	reader->in_part = true;
	if (reader->transfer_open)
		return close_transfer(reader);
	return again ? NULL : add_count(reader, count);
}

enum transfer_kind { CALL, JUMP, CONDITIONAL };

static struct pgs_err *open_transfer(struct reader *reader, const char *text,
				     enum transfer_kind kind)
{
	TRY(check_columns(reader));
	struct pgs_callgrind_transfer transfer = { .conditional = kind == CONDITIONAL };
	uint64_t executed;
	bool valid = scan_number(&text, &transfer.count);
	if (valid && kind == CONDITIONAL) {
		pgs_import_skip(&text, "/");
		valid = scan_number(&text, &executed);
	}
	if (!valid || !scan_position(reader, &text, &transfer.to))
		return pgs_import_expected("a count and the position of a target");
	if (kind == CALL) {
		transfer.callee = TAKE(reader->called_object) ?: reader->object;
		transfer.name = reader->called_name;
	}
	TRY(add_count(reader, reader->held_count));
	reader->held_count = 0;
	reader->has_jumps |= kind != CALL;
	reader->transfer = transfer;
	reader->transfer_open = true;
	return NULL;
}

/* Gives the number of words, and the index of `wanted`, or SIZE_MAX. */
static size_t find_word(const char *text, const char *wanted, size_t *index)
{
	size_t n = 0;
	for (*index = SIZE_MAX; pgs_import_skip(&text, "") && *text; n++) {
		size_t length = strcspn(text, " \t\r");
		if (length == strlen(wanted) && pgs_starts_with(text, wanted))
			*index = n;
		text += length;
	}
	return n;
}

static struct pgs_err *read_header(struct reader *reader, const char *text)
{
	size_t index;
	uint64_t pid;
	if (pgs_import_skip(&text, "positions:")) {
		reader->positions = find_word(text, "instr", &index);
		reader->has_addresses = index == 0;
	} else if (pgs_import_skip(&text, "events:")) {
		find_word(text, "Ir", &reader->count_column);
		reader->has_events = true;
		if (reader->count_column == SIZE_MAX)
			return pgs_hintf(pgs_errf(PGS_EUNSUPPORTED,
						  "it does not count instructions (the event Ir)"),
					 "run " COMMAND);
	} else if (pgs_import_skip(&text, "creator:")) {
		reader->wants_totals = pgs_starts_with(text, "callgrind");
	} else if (pgs_import_skip(&text, "pid:") && scan_number(&text, &pid)) {
		reader->runs += pid != reader->pid;
		reader->pid = pid;
	} else if (pgs_starts_with(text, "part:")) {
		reader->in_part = true;
	} else if (pgs_starts_with(text, "totals:")) {
		reader->in_part = false;
	}
	return NULL;
}

static struct pgs_err *read_line(void *state, char *line)
{
	struct reader *reader = state;
	const char *text = line, *name;
	if (*text == '#')
		return NULL;
	if (strchr("0123456789+-*", *text))
		return read_counts(reader, text);
	if (reader->transfer_open)
		return pgs_import_expected("the position of the jump or call on the line before");
	if (pgs_import_skip(&text, "calls="))
		return open_transfer(reader, text, CALL);
	if (pgs_import_skip(&text, "cob="))
		return read_object(reader, text, &reader->called_object);
	if (pgs_import_skip(&text, "cfn="))
		return read_name(reader, text, false, &reader->called_name);
	if (pgs_import_skip(&text, "jump="))
		return open_transfer(reader, text, JUMP);
	if (pgs_import_skip(&text, "jcnd="))
		return open_transfer(reader, text, CONDITIONAL);
	if (pgs_import_skip(&text, "ob="))
		return read_object(reader, text, &reader->object);
	reader->after_call &= !pgs_starts_with(text, "fn=");
	if (pgs_import_skip(&text, "fn=") || pgs_import_skip(&text, "jfn=") ||
	    pgs_import_skip(&text, "frfn="))
		return read_name(reader, text, false, &name);
	char separator = text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789")];
	if (separator == ':')
		return read_header(reader, text);
	return separator == '=' ? NULL : pgs_import_expected("a header, a name or counts");
}

static struct pgs_err *read_callgrind(const struct pgs_context *ctx, struct pgs_input *in,
				      struct pgs_profile *profile)
{
	AUTO(reader_fini)
	struct reader reader = { .aliases = PGS_TABLE(struct alias, name),
				 .objects_by_path = PGS_TABLE(struct object_entry, object),
				 .called_name = "" };
	TRY(read_object(&reader, "", &reader.object));
	TRY(pgs_import_lines(in, read_line, &reader));
	if (reader.transfer_open || !reader.has_events || (reader.wants_totals && reader.in_part))
		return pgs_import_cut_short(in, "the totals: line");
	TRY(pgs_callgrind_store(ctx, &reader.objects, reader.has_jumps, profile));
	if (!profile->modules.n)
		return pgs_hintf(pgs_errf(PGS_EEMPTY, "it has no counts in any binary"),
				 "run " COMMAND);
	if (!reader.has_jumps)
		pgs_say(ctx, PGS_WARNING, "%s has no jumps, and so gives no edges; run " COMMAND,
			pgs_input_name(in));
	return pgs_import_provenance(profile, PGS_LAYER_EXACT, "callgrind",
				     PGS_MAX(reader.runs, 1));
}

const struct pgs_format pgs_format_callgrind = {
	.name = "callgrind",
	.summary = "exact counts from valgrind's callgrind",
	.detect = detect,
	.read = read_callgrind,
};
