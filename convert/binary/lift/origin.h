/* Keeps the receiver's type where a jump's target is loaded, and then moved to another register. */
#pragma once

#include "binary/lift/code_table.h"

/* For the linked micro-ops from first_pc on, before they are published. */
void pgs_keep_origins(struct pgs_code_table *table, uint32_t first_pc);
