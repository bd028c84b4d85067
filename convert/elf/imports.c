/* Finds their slots by the dynamic relocations, which stripping leaves. */
#include "elf/imports.h"

#include "base/text.h"
#include "elf/state.h"

/* A running program must not fill the collector's memory. */
#define MAX_READ_BYTES (64 << 20)
#define MAX_IMPORTS 16384
#define MAX_NAME_BYTES 512

struct import {
	uint64_t slot;
	const char *name;
};

bool pgs_takes_size(const char *name)
{
	static const char *const kin[] = { "memcpy", "memmove", "mempcpy",
					   "memset", "memcmp",	"bcmp" };
	bool is_checked = pgs_skip_prefix(&name, "__");
	for (size_t i = 0; i < ARRAY_SIZE(kin); i++) {
		const char *rest = name;
		if (pgs_skip_prefix(&rest, kin[i]) && strcmp(rest, is_checked ? "_chk" : "") == 0)
			return true;
	}
	return false;
}

static void read_slots(struct pgs_binary *binary, Elf *elf, Elf_Scn *section, size_t link)
{
	Elf_Scn *table = elf_getscn(elf, link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr header = { 0 };
	gelf_getshdr(table, &header);
	GElf_Rela rela;
	for (int i = 0; symbols && relocations && gelf_getrela(relocations, i, &rela); i++) {
		uint64_t type = GELF_R_TYPE(rela.r_info);
		GElf_Sym symbol;
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_AARCH64_JUMP_SLOT && type != R_AARCH64_GLOB_DAT) ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(rela.r_info), &symbol) ||
		    symbol.st_shndx != SHN_UNDEF)
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!name || strnlen(name, MAX_NAME_BYTES) == MAX_NAME_BYTES ||
		    binary->imports.n == MAX_IMPORTS)
			continue;
		struct import *import = pgs_table_put(&binary->imports, &rela.r_offset);
		if (import)
			import->name = pgs_intern(&binary->import_names, name);
	}
}

static bool is_modest(Elf *elf)
{
	uint64_t bytes = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC) {
			bytes = pgs_sat_add(bytes, header.sh_size);
			for (int links = 0;
			     links < 2 && gelf_getshdr(elf_getscn(elf, header.sh_link), &header);
			     links++)
				bytes = pgs_sat_add(bytes, header.sh_size);
		}
	}
	return bytes <= MAX_READ_BYTES;
}

/* It reads and does not map: the file of a running program can be cut short at any time. */
static void find_slots(struct pgs_binary *binary)
{
	Elf *elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	bool wanted = elf && is_modest(elf);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; wanted && (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			read_slots(binary, elf, section, header.sh_link);
	}
	elf_end(elf);
}

const char *pgs_binary_import_at(struct pgs_binary *binary, uint64_t vaddr)
{
	if (!binary->imports.entry_size) {
		binary->imports = PGS_TABLE(struct import, name);
		find_slots(binary);
	}
	const struct import *import = pgs_table_find(&binary->imports, &vaddr);
	return import && import->name ? import->name : "";
}
