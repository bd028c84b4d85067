/* The records of a perf.data file, pipe or directory, in the order of their times. */
#pragma once

#include "base/context.h"
#include "base/input.h"
#include "formats/perf/header.h"

struct pgs_perf_stream;

bool pgs_perf_has_magic(struct pgs_cursor head);

/* Borrows all that it is given, and fills in the header as it goes. */
MUST_CHECK struct pgs_err *pgs_perf_stream_new(const struct pgs_context *ctx, struct pgs_input *in,
					       struct pgs_perf_header *header,
					       struct pgs_perf_stream **out);
void pgs_perf_stream_free(struct pgs_perf_stream *stream);
DEFINE_CLEANUP(struct pgs_perf_stream, pgs_perf_stream_free)

/* The last record is PGS_PERF_END. */
MUST_CHECK struct pgs_err *pgs_perf_stream_next(struct pgs_perf_stream *stream,
						struct pgs_perf_record *out);
