/* The packets of Arm's Statistical Profiling Extension. A record is of one sampled instruction. */
#pragma once

#include "base/cursor.h"

#define PGS_SPE_LONGEST_PACKET 10

/* Zeroed before its first packet. Each number is 0 if no packet gave it. */
struct pgs_spe_record {
	uint64_t pc, target, ticks;
	uint32_t tid;
	bool is_branch, retired, not_taken;
};

/* Adds packets to the record, and is true at its end. A packet that is not whole is left. */
bool pgs_spe_read(struct pgs_cursor *packets, struct pgs_spe_record *record);
/* Where control went next. 0 unless the record is of a branch that really ran. */
uint64_t pgs_spe_destination(const struct pgs_spe_record *record);
