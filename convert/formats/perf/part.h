/* One file's run of records, with those of `perf record -z` unpacked. */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "formats/perf/header.h"

struct pgs_perf_part {
	struct pgs_input *in;
	uint64_t end; /* the offset at which records end; UINT64_MAX for the end of the file */
	bool cut_short;

	struct ZSTD_DCtx_s *zstd;
	struct pgs_buf packed; /* the payload of one record */
	size_t packed_off;
	uint8_t *unpacked;
	size_t unpacked_off, unpacked_size;
	uint64_t all_unpacked; /* bytes */
	bool unpacking;
};

/* Leaves `in` alone. */
void pgs_perf_part_fini(struct pgs_perf_part *part);
/* One whole record, which holds until the next call; empty at the end. */
MUST_CHECK struct pgs_err *pgs_perf_part_next(struct pgs_perf_part *part,
					      const struct pgs_perf_header *header,
					      struct pgs_cursor *out);
/* Passes over bytes, such as a payload that lies outside its record. */
MUST_CHECK struct pgs_err *pgs_perf_part_skip(struct pgs_perf_part *part, uint64_t size);
