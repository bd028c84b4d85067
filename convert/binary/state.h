/* The inside of struct pgs_binary, for the files of binary/ alone. */
#pragma once

#include "base/buf.h"
#include "binary/binary.h"

struct pgs_binary {
	char *path;
	int fd;
	struct Elf *elf;
	struct pgs_buf build_id;
	enum pgs_arch arch;
	bool executable;
	PGS_VEC(struct pgs_segment) segments;
	struct pgs_segment relro;
	struct pgs_binary *debug_file; /* borrowed from struct pgs_binaries */
};
