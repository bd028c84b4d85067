/* The inside of struct pgs_binary, for the files of elf/ alone. */
#pragma once

#include "base/buf.h"
#include "elf/symbols.h"

#include <gelf.h>

struct pgs_symbols {
	PGS_VEC(struct pgs_symbol) functions, objects;
	PGS_VEC(struct pgs_symbol) aliases; /* every name of every function */
	bool aliases_sorted;
	PGS_VEC(struct pgs_symbol) by_address; /* the same again, once that is asked for */
	struct pgs_pool names;
	bool loaded;
};

struct pgs_binary {
	char *path;
	int fd;
	struct Elf *elf;
	struct pgs_buf build_id;
	struct pgs_buf noted_id; /* the one in its note, where that does not identify the code */
	enum pgs_arch arch;
	bool executable;
	PGS_VEC(struct pgs_segment) segments;
	struct pgs_segment relro;
	struct pgs_segment managed_code, managed_tables;
	bool managed_sought;
	struct pgs_binary *debug_file; /* borrowed from struct pgs_binaries */
	bool debug_file_sought;
	struct pgs_binary *mini_debug; /* its own; see mini_debug.c */
	PGS_VEC(const char *) package_paths; /* where its .dwp may be */
	struct pgs_symbols symbols;
	struct pgs_table imports; /* zeroed until they are first asked for; see imports.h */
	struct pgs_pool import_names;
};

/* The symbols will be read again. Names that were handed out stay valid. */
void pgs_symbols_forget(struct pgs_symbols *symbols);
void pgs_symbols_fini(struct pgs_symbols *symbols);

/* The next section after `section` (NULL for the first) with its header and name; NULL at the end.
 */
Elf_Scn *pgs_binary_next_section(struct pgs_binary *binary, Elf_Scn *section, GElf_Shdr *header,
				 const char **name);
/* The bytes of a section as the file holds them; empty if there are none. vaddr may be NULL. */
struct pgs_cursor pgs_binary_section(struct pgs_binary *binary, const char *name, uint64_t *vaddr);
