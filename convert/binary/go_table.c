/* Functions from the table that Go's runtime needs, and that stripping leaves: Go 1.18 and later.
 */
#include "binary/go_table.h"

#include "binary/symbol_sources.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
/* Of `text` in the runtime's moduledata. */
#define MODULE_TEXT_OFF 176

static bool is_table(struct pgs_cursor c)
{
	uint32_t magic = pgs_le32(&c);
	uint16_t zero = pgs_le16(&c);
	uint8_t quantum = pgs_u8(&c), pointer_size = pgs_u8(&c);
	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !zero &&
	       (quantum == 1 || quantum == 4) && pointer_size == 8;
}

static struct pgs_cursor find_table(struct pgs_binary *binary, uint64_t *vaddr)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	/* An external linker folds the table into other data, so it has to be searched for. */
	bool is_go = pgs_binary_section(binary, ".go.buildinfo", NULL).size;
	for (size_t i = 0; is_go && i < ARRAY_SIZE(sections); i++) {
		struct pgs_cursor data = pgs_binary_section(binary, sections[i], vaddr);
		for (; pgs_left(&data); pgs_take(&data, 8)) {
			if (!is_table(data))
				continue;
			*vaddr += data.off;
			return pgs_go_part(data, data.off);
		}
	}
	return (struct pgs_cursor){ 0 };
}

/* For a header that leaves it to a relocation, or to the module's data as Go 1.26 does. */
static uint64_t find_text_start(struct pgs_binary *binary)
{
	struct pgs_cursor module =
		pgs_go_part(pgs_binary_section(binary, ".go.module", NULL), MODULE_TEXT_OFF);
	uint64_t text = pgs_le64(&module);
	if (!text)
		pgs_binary_section(binary, ".text", &text);
	return text;
}

bool pgs_go_table_find(struct pgs_binary *binary, struct pgs_go_table *out)
{
	*out = (struct pgs_go_table){ 0 };
	struct pgs_cursor table = find_table(binary, &out->vaddr), header = table;
	out->has_start_lines = pgs_le32(&header) == MAGIC_1_20;
	pgs_le16(&header);
	out->quantum = pgs_u8(&header);
	pgs_u8(&header);
	out->count = pgs_le64(&header);
	pgs_le64(&header); /* files */
	out->text = pgs_le64(&header);
	out->names = pgs_go_part(table, pgs_le64(&header));
	out->units = pgs_go_part(table, pgs_le64(&header));
	out->files = pgs_go_part(table, pgs_le64(&header));
	out->values = pgs_go_part(table, pgs_le64(&header));
	out->index = pgs_go_part(table, pgs_le64(&header));
	if (header.overrun || out->count > pgs_left(&out->index) / 8)
		return false;
	out->text = out->text ?: find_text_start(binary);
	return true;
}

struct pgs_err *pgs_claim_go_table(struct pgs_binary *binary, pgs_claims *claims)
{
	struct pgs_go_table table;
	if (!pgs_go_table_find(binary, &table))
		return NULL;
	struct pgs_cursor index = table.index;
	uint32_t start = pgs_le32(&index);
	for (uint64_t i = 0; i < table.count; i++) {
		struct pgs_cursor function = pgs_go_part(index, pgs_le32(&index));
		uint32_t end = pgs_le32(&index), entry = pgs_le32(&function);
		struct pgs_cursor name = pgs_go_part(table.names, pgs_le32(&function));
		if (function.overrun || entry != start || end < start)
			break;
		TRY_ALLOC(pgs_claim(claims, table.text + start, end - start, pgs_cstring(&name)));
		start = end;
	}
	return NULL;
}
