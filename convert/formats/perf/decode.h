/* The layout of the kernel's records. Each cursor holds one whole record, from its header on. */
#pragma once

#include "formats/perf/header.h"

#define PGS_PERF_RECORD_HEADER_BYTES 8

/* Room for what the largest record can hold. */
struct pgs_perf_arrays {
	uint64_t chain[UINT16_MAX / 8];
	struct pgs_taken_branch branches[UINT16_MAX / 24];
};

/* Whether records of this type say anything that a profile needs. */
bool pgs_perf_type_is_used(uint32_t type);
/* 0 if it has none. */
uint64_t pgs_perf_record_time(const struct pgs_perf_header *header, struct pgs_cursor record);
/* Where a record other than a sample was written. False if it does not say. */
bool pgs_perf_record_origin(const struct pgs_perf_header *header, struct pgs_cursor record,
			    uint32_t *pid, uint32_t *cpu);
MUST_CHECK struct pgs_err *pgs_perf_decode(struct pgs_perf_header *header, struct pgs_cursor record,
					   struct pgs_perf_arrays *arrays,
					   struct pgs_perf_record *out);
