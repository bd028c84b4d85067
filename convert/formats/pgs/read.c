/* Checks and decodes a whole file before any of it is added to a profile. */
#include "formats/pgs/layout.h"

#include <inttypes.h>
#include <zlib.h>

#define NEWER_HINT "it was written by a newer pgoscope; upgrade this one"
#define MIN_ITEM_BYTES 2

/* Every array of the profile points into one of the blocks here. */
struct pgs_stored {
	struct pgs_profile profile;
	struct pgs_stat *stats;
	struct pgs_module *modules, **module_list;
	struct pgs_function *functions, **function_lists;
	struct pgs_handle *handles;
	struct pgs_element *elements;
	struct pgs_bytes *strings;
};

struct reader {
	struct pgs_stored *stored;
	struct pgs_cursor sections[SECTION_NR];
	uint64_t counts[SECTION_NR], name_bytes;
	size_t functions_read, functions_listed;
	const char *unknown; /* a field whose value this version has no meaning for */
	bool too_deep;
};

static inline uint64_t number(struct pgs_cursor *c)
{
	if (c->off < c->size && c->data[c->off] < 0x80)
		return c->data[c->off++];
	return pgs_uleb(c);
}

static inline uint64_t number_up_to(struct pgs_cursor *c, uint64_t most)
{
	uint64_t value = number(c);
	c->overrun |= value > most;
	return value > most ? 0 : value;
}

static inline uint32_t known_value(struct reader *r, struct pgs_cursor *c, uint32_t count,
				   const char *field)
{
	uint64_t value = number(c);
	if (value < count)
		return (uint32_t)value;
	r->unknown = field;
	return 0;
}

static const char *string(struct reader *r, struct pgs_cursor *c)
{
	struct pgs_bytes text = r->stored->strings[number_up_to(c, r->counts[STRINGS])];
	r->name_bytes += text.size;
	return (const char *)text.data;
}

static struct pgs_cursor next_record(struct pgs_cursor *c)
{
	return pgs_subcursor(c, number(c));
}

static struct pgs_bytes bytes(struct pgs_cursor *c)
{
	struct pgs_cursor content = next_record(c);
	return (struct pgs_bytes){ content.data, content.size };
}

static void read_strings(struct reader *r, struct pgs_cursor *section)
{
	r->stored->strings[0] = (struct pgs_bytes){ (const uint8_t *)"", 0 };
	for (size_t i = 1; i <= r->counts[STRINGS]; i++) {
		const char *text = pgs_cstring(section);
		r->stored->strings[i] = (struct pgs_bytes){ (const uint8_t *)text, strlen(text) };
	}
}

static void read_stats(struct reader *r, struct pgs_cursor *section)
{
	struct pgs_cursor c = next_record(section);
	r->stored->profile.saturated = number(&c) & PROFILE_SATURATED;
	section->overrun |= c.overrun;
	for (size_t i = 0; i < r->counts[STATS] && !section->overrun; i++) {
		struct pgs_stat *stat = &r->stored->stats[i];
		c = next_record(section);
		stat->name = string(r, &c);
		stat->layer = known_value(r, &c, PGS_LAYER_NR, "layer");
		stat->fold = known_value(r, &c, PGS_FOLD_NR, "kind of statistic");
		stat->value = number(&c);
		section->overrun |= c.overrun;
	}
	r->stored->profile.stats.entries = r->stored->stats;
	r->stored->profile.stats.n = r->counts[STATS];
}

/* Reads how many functions a module or a caller has, and finds room for the list of them. */
static struct pgs_function **function_list(struct reader *r, struct pgs_cursor *c, size_t *n)
{
	*n = number_up_to(c, r->counts[FUNCTIONS] - r->functions_listed);
	r->functions_listed += *n;
	return r->stored->function_lists + r->functions_listed - *n;
}

static void read_modules(struct reader *r, struct pgs_cursor *section)
{
	struct pgs_profile *profile = &r->stored->profile;
	profile->modules.at = r->stored->module_list;
	while (profile->modules.n < r->counts[MODULES] && !section->overrun) {
		struct pgs_module *module = &r->stored->modules[profile->modules.n];
		struct pgs_cursor c = next_record(section);
		*module = (struct pgs_module){ .profile = profile };
		module->functions.at = function_list(r, &c, &module->functions.n);
		module->space = known_value(r, &c, PGS_SPACE_NR, "offset space");
		module->build_id = string(r, &c);
		module->name = string(r, &c);
		module->path = string(r, &c);
		module->arch = known_value(r, &c, PGS_ARCH_NR, "architecture");
		module->executable = number(&c) & MODULE_EXECUTABLE;
		profile->modules.at[profile->modules.n++] = module;
		section->overrun |= c.overrun;
	}
}

static struct pgs_function *read_function(struct reader *r, struct pgs_cursor *section,
					  struct pgs_module *module, struct pgs_function *caller)
{
	struct pgs_function *function = &r->stored->functions[r->functions_read++];
	struct pgs_cursor c = next_record(section);
	*function = (struct pgs_function){ .key = { .module = module, .caller = caller },
					   .depth = caller ? caller->depth + 1 : 0 };
	function->inlined.at = function_list(r, &c, &function->inlined.n);
	function->key.call_offset = number(&c);
	function->key.name = string(r, &c);
	function->key.signature = string(r, &c);
	function->key.file = string(r, &c);
	function->key.hash = number(&c);
	function->key.line = (uint32_t)number_up_to(&c, UINT32_MAX);
	function->key.basis = known_value(r, &c, PGS_BASIS_NR, "basis of offsets");
	function->size = number(&c);
	function->token = (uint32_t)number_up_to(&c, UINT32_MAX);
	function->code = bytes(&c);
	function->verbatim = bytes(&c);
	r->too_deep |= function->depth > PGS_MAX_INLINE_DEPTH;
	section->overrun |= c.overrun || r->too_deep;
	for (size_t i = 0; i < function->inlined.n && !section->overrun; i++)
		function->inlined.at[i] = read_function(r, section, module, function);
	return function;
}

static void read_functions(struct reader *r, struct pgs_cursor *section)
{
	for (size_t m = 0; m < r->counts[MODULES]; m++) {
		struct pgs_module *module = &r->stored->modules[m];
		for (size_t i = 0; i < module->functions.n && !section->overrun; i++)
			module->functions.at[i] = read_function(r, section, module, NULL);
	}
	section->overrun |= r->functions_read != r->counts[FUNCTIONS];
}

static void read_handles(struct reader *r, struct pgs_cursor *section)
{
	for (size_t i = 0; i < r->counts[HANDLES] && !section->overrun; i++) {
		struct pgs_handle *handle = &r->stored->handles[i];
		struct pgs_cursor c = next_record(section);
		uint64_t function = number_up_to(&c, r->counts[FUNCTIONS]);
		handle->function = function ? &r->stored->functions[function - 1] : NULL;
		handle->offset = number(&c);
		handle->name = string(r, &c);
		section->overrun |= c.overrun;
	}
}

/* `element` holds the one before it. */
static inline void read_element(struct reader *r, struct pgs_cursor *c, struct pgs_element *element)
{
	unsigned fields = pgs_u8(c);
	if (fields & HAS_LINE)
		element->offset = ((element->offset >> 32) + number(c)) << 32;
	element->offset += number(c);
	if (fields & HAS_KIND)
		element->kind += (uint32_t)unzigzag(number(c));
	if (fields & HAS_LAYER)
		element->layer = known_value(r, c, PGS_LAYER_NR, "layer");
	element->other = fields & HAS_OTHER ? number(c) : 0;
	if (fields & OTHER_IS_RELATIVE)
		element->other = element->offset + unzigzag(element->other);
	element->index = fields & HAS_INDEX ? (uint32_t)number_up_to(c, UINT32_MAX) : 0;
	uint64_t handle = fields & HAS_HANDLE ? number_up_to(c, r->counts[HANDLES]) : 0;
	element->handle = handle ? &r->stored->handles[handle - 1] : NULL;
	element->count = number(c);
	element->weight = fields & HAS_WEIGHT ? number(c) : element->count;
}

static void read_elements(struct reader *r, struct pgs_cursor *section)
{
	size_t total = 0;
	for (size_t f = 0; f < r->counts[FUNCTIONS] && !section->overrun; f++) {
		struct pgs_cursor c = next_record(section);
		struct pgs_element *elements = r->stored->elements + total, element = { 0 };
		size_t n = number_up_to(&c, r->counts[ELEMENTS] - total);
		for (size_t i = 0; i < n && !c.overrun; i++) {
			read_element(r, &c, &element);
			elements[i] = element;
		}
		r->stored->functions[f].elements.entries = elements;
		r->stored->functions[f].elements.n = n;
		total += n;
		section->overrun |= c.overrun;
	}
	section->overrun |= total != r->counts[ELEMENTS];
}

/* Gives the bytes between the header and the checksum. */
static struct pgs_err *open_envelope(struct pgs_input *in, struct pgs_cursor *body)
{
	struct pgs_cursor file;
	TRY(pgs_input_peek(in, HEADER_BYTES, &file));
	const uint8_t *magic = pgs_take(&file, MAGIC_BYTES);
	uint32_t version = pgs_le32(&file);
	uint64_t length = pgs_le64(&file);
	TRY(pgs_cursor_check(&file, "the header"));
	if (!magic || memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
		return pgs_hintf(pgs_errf(PGS_EFORMAT, "the header is damaged"),
				 "copy the file again, as binary data and not as text");
	if (version > VERSION)
		return pgs_hintf(pgs_errf(PGS_EUNSUPPORTED,
					  "the format's version is %" PRIu32
					  ", and this program reads up to %d",
					  version, VERSION),
				 NEWER_HINT);
	if (!version || length < HEADER_BYTES + CHECKSUM_BYTES)
		return pgs_errf(PGS_EFORMAT, "the header is damaged");
	if (length > PGS_INPUT_MAX_BYTES)
		return pgs_hintf(pgs_errf(PGS_ELIMIT, "its length is past the limit of %zu MiB",
					  PGS_INPUT_MAX_BYTES >> 20),
				 "the file is damaged; make or copy it again");
	TRY(pgs_input_peek(in, length + 1, &file));
	if (file.size < length)
		return pgs_errf(PGS_EFORMAT, "the file is cut short: %zu of %" PRIu64 " bytes",
				file.size, length);
	*body = pgs_subcursor(&file, length - CHECKSUM_BYTES);
	if (pgs_le32(&file) != crc32_z(0, body->data, body->size))
		return pgs_errf(PGS_EFORMAT, "the file is damaged: its checksum does not match");
	if (pgs_left(&file))
		return pgs_hintf(pgs_errf(PGS_EFORMAT,
					  "more data follows the profile's %" PRIu64 " bytes",
					  length),
				 "join profiles with 'pgoscope merge', not with cat");
	body->off = HEADER_BYTES;
	return NULL;
}

static struct pgs_err *find_sections(struct reader *r, struct pgs_cursor body, bool *passed_over)
{
	enum section next = 0;
	while (pgs_left(&body)) {
		uint64_t tag = number(&body);
		struct pgs_cursor section = next_record(&body);
		if (tag & 1) {
			*passed_over = true;
			continue;
		}
		if (tag > section_tag(SECTION_NR - 1))
			return pgs_hintf(pgs_errf(PGS_EUNSUPPORTED,
						  "section %" PRIu64 " is needed but not known",
						  tag),
					 NEWER_HINT);
		body.overrun |= tag != section_tag(next);
		if (body.overrun)
			break;
		r->counts[next] = number(&section);
		TRY(pgs_stored_check_count(next, r->counts[next]));
		body.overrun |= r->counts[next] > pgs_left(&section) / MIN_ITEM_BYTES;
		r->sections[next++] = section;
	}
	body.overrun |= next != SECTION_NR;
	return pgs_cursor_check(&body, "the list of sections");
}

#define ALLOCATE(array, count) \
	((array) = reallocarray(NULL, (count) + 1, sizeof(__typeof__(*(array)))))

static bool allocate(struct pgs_stored *stored, const uint64_t *counts)
{
	return ALLOCATE(stored->strings, counts[STRINGS]) &&
	       ALLOCATE(stored->stats, counts[STATS]) &&
	       ALLOCATE(stored->modules, counts[MODULES]) &&
	       ALLOCATE(stored->module_list, counts[MODULES]) &&
	       ALLOCATE(stored->functions, counts[FUNCTIONS]) &&
	       ALLOCATE(stored->function_lists, counts[FUNCTIONS]) &&
	       ALLOCATE(stored->handles, counts[HANDLES]) &&
	       ALLOCATE(stored->elements, counts[ELEMENTS]);
}

static struct pgs_err *read_section(struct reader *r, enum section section)
{
	static void (*const readers[SECTION_NR])(struct reader *, struct pgs_cursor *) = {
		read_strings, read_stats, read_modules, read_functions, read_handles, read_elements,
	};
	struct pgs_cursor *c = &r->sections[section];
	readers[section](r, c);
	if (r->too_deep)
		return pgs_hintf(pgs_errf(PGS_ELIMIT, "inlining is deeper than the limit of %d",
					  PGS_MAX_INLINE_DEPTH),
				 "check the program that wrote the file");
	TRY(pgs_wrapf(pgs_cursor_check(c, "the section"), "%s", pgs_stored_section_name(section)));
	if (r->unknown)
		return pgs_hintf(pgs_errf(PGS_EUNSUPPORTED, "it has an unknown %s", r->unknown),
				 NEWER_HINT);
	return pgs_stored_check_names(r->name_bytes);
}

struct pgs_err *pgs_stored_read(const struct pgs_context *ctx, struct pgs_input *in,
				struct pgs_stored **out)
{
	AUTO(pgs_stored_freep) struct pgs_stored *stored = calloc(1, sizeof(*stored));
	TRY_ALLOC(stored);
	struct reader r = { .stored = stored };
	struct pgs_cursor body = { 0 };
	bool passed_over = false;
	TRY(open_envelope(in, &body));
	TRY(find_sections(&r, body, &passed_over));
	TRY_ALLOC(allocate(stored, r.counts));
	for (enum section section = 0; section < SECTION_NR; section++)
		TRY(read_section(&r, section));
	if (passed_over)
		pgs_say(ctx, PGS_WARNING, "%s: leaving out parts that only a newer pgoscope reads",
			pgs_input_name(in));
	*out = TAKE(stored);
	return NULL;
}

void pgs_stored_free(struct pgs_stored *stored)
{
	if (!stored)
		return;
	free(stored->strings);
	free(stored->stats);
	free(stored->modules);
	free((void *)stored->module_list);
	free(stored->functions);
	free((void *)stored->function_lists);
	free(stored->handles);
	free(stored->elements);
	free(stored);
}

const struct pgs_profile *pgs_stored_profile(const struct pgs_stored *stored)
{
	return &stored->profile;
}
