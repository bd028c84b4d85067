/* What a perf recording says, whether it came as perf.data or as the text of perf script. */
#pragma once

#include "base/cursor.h"
#include "base/pool.h"
#include "samples/branch_stacks.h"

#define PGS_PERF_KERNEL_PID UINT32_MAX
#define PGS_PERF_UNKNOWN_EVENT SIZE_MAX

/* In a call chain, values from here up say whose addresses follow. */
#define PGS_PERF_FIRST_CONTEXT ((uint64_t)-4095)

enum pgs_perf_kind {
	PGS_PERF_END,
	PGS_PERF_IGNORED,
	PGS_PERF_SAMPLE,
	PGS_PERF_MMAP,
	PGS_PERF_MMAP2,
	PGS_PERF_EXEC,
	PGS_PERF_FORK, /* of a process */
	PGS_PERF_LOST,
	PGS_PERF_THROTTLE,
};

struct pgs_perf_sample {
	uint64_t ip, period;
	uint64_t repeats; /* how many samples it stands for */
	bool has_ip, guest;
	const uint64_t *chain; /* the innermost first */
	size_t chain_n;
	bool has_stack, filtered;
	const struct pgs_taken_branch *branches;
	size_t branches_n;
	size_t entries; /* also those that are no part of the program's path */
	const struct pgs_taken_branch *edge; /* in place of the rest: one branch, taken or not */
};

struct pgs_perf_map {
	uint64_t start, size, file_off;
	const char *path, *build_id;
	bool data; /* not executable */
	bool incomplete; /* perf gave up listing the process's mappings */
};

/* What it points to lasts until the next record. */
struct pgs_perf_record {
	enum pgs_perf_kind kind;
	uint32_t pid;
	uint64_t time; /* 0 if it has none */
	size_t event;
	union {
		struct pgs_perf_sample sample;
		struct pgs_perf_map map;
		uint32_t parent; /* of a fork; its own pid where no mappings are inherited */
		uint64_t lost;
	};
};

struct pgs_perf_event {
	const char *name; /* NULL if the recording gives none */
	uint32_t type;
	uint64_t config, period, sample_type, read_format, branch_sample_type;
	bool frequency, sample_id_all, monotonic;
};

/* All but the records. Names and build IDs may be known only after the last of those. */
struct pgs_perf_header {
	PGS_VEC(struct pgs_perf_event) events;
	struct pgs_table event_ids, build_ids;
	enum pgs_arch arch;
	bool big_endian, hardware_trace;
	struct pgs_pool pool;
};
