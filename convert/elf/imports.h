/* The functions that a binary calls in others. */
#pragma once

#include "elf/binary.h"

/* The name of the one whose address the dynamic linker puts at vaddr; "" if none is known. */
const char *pgs_binary_import_at(struct pgs_binary *binary, uint64_t vaddr);
/* Whether it is memcpy or one of its kin, whose third argument is a size. */
bool pgs_takes_size(const char *name);
