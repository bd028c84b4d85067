/* Joins comparisons with their branches, which saves working out the flags. */
#pragma once

#include "binary/lift/code_table.h"

/* For the linked micro-ops from first_pc on, before they are published. */
void pgs_fuse_comparisons(struct pgs_code_table *table, uint32_t first_pc);
