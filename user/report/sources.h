/*
 * The lines of source that go into a report. Their paths come from untrusted debug information, and
 * the page is passed around, so only source files in folders that the user allows are read.
 */
#pragma once

#include "base/err.h"
#include "base/pool.h"
#include "base/vec.h"

struct report_line {
	uint32_t number;
	const char *text;
};

struct report_file {
	const char *path; /* as the profile or the debug information has it */
	PGS_VEC(uint32_t) wanted;
	/* Set by report_sources_read(). */
	const char *shown; /* without the allowed folder that holds it */
	const char *why_missing; /* "" if it was read */
	bool outside; /* it exists, but in no allowed folder */
	PGS_VEC(struct report_line) lines;
};

struct report_folder {
	const char *recorded; /* the prefix of paths that `real` replaces, or NULL */
	const char *real;
};

struct report_sources {
	bool left_out;
	PGS_VEC(struct report_folder) folders;
	PGS_VEC(struct report_file) files;
	struct pgs_table numbers;
	size_t embedded_bytes;
	struct pgs_pool pool;
};

struct report_sources report_sources_empty(void);
void report_sources_fini(struct report_sources *sources);

/* `folder` is DIR, or OLD=DIR if it `moved`. */
MUST_CHECK struct pgs_err *report_sources_allow(struct report_sources *sources, const char *folder,
						bool moved);
/* Asks for a line and those around it, and gives the index of its file. */
MUST_CHECK struct pgs_err *report_sources_want(struct report_sources *sources, const char *path,
					       uint32_t line, size_t *index);
/* A file that cannot or may not be read is no error. */
MUST_CHECK struct pgs_err *report_sources_read(struct report_sources *sources);
