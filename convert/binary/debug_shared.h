/* The file into which dwz moves the debug information that several binaries share. */
#pragma once

#include "base/err.h"

#include <elfutils/libdw.h>

/* Stays zero where there is no such file, or libdw has found it on this machine. */
struct pgs_shared_dwarf {
	Dwarf *dwarf;
	int fd;
};

/* Asks debuginfod for it if need be. Without it functions have no names, which is an error. */
MUST_CHECK struct pgs_err *pgs_shared_dwarf_attach(struct pgs_shared_dwarf *shared, Dwarf *dwarf);
void pgs_shared_dwarf_fini(struct pgs_shared_dwarf *shared);
