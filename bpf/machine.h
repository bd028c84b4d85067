/* The interpreter's private copy of a thread. All of it lives in map memory, not on the stack. */
#pragma once

#include "bpf/tables.h"

#define PGS_LINE_BYTES 64
#define PGS_LINES 512
#define PGS_SPILLED_LINES 32
#define PGS_RECENT_TARGETS 1024

struct pgs_line_state {
	__u64 tag; /* the line's address, with the trace's stamp in the low bits */
	__u64 unknown; /* a bit for each byte */
};

struct pgs_line {
	__u64 words[PGS_LINE_BYTES / 8];
};

/* A line that was written, and then had to make way for another. */
struct pgs_spilled_line {
	struct pgs_line_state state;
	struct pgs_line data;
};

/* Where a register's value was last loaded from. */
struct pgs_origin {
	__u64 value, base;
};

/* What the sampler says about a trace; the interpreter leaves it alone. */
struct pgs_sample {
	__u64 time_ns, ip;
	__u32 pid, tid;
	__u32 spent_ns; /* in the program */
	__u32 budget;
	__u32 layout; /* which published address space it used; 0 for none */
	__u32 generation; /* of the code table */
};

struct pgs_machine {
	__u64 regs[PGS_REG_NR];
	__u8 unknown[PGS_REG_NR] __attribute__((aligned(8))); /* nonzero: unknown */
	__u32 flags, unknown_flags;
	__u32 pc, bucket_mask;
	__u64 stamp;
	__u32 spilled_count, loaded_unknown;
	__u64 loaded; /* with loaded_unknown, the result of a slow load */
	__u64 devices_start, devices_size; /* spans all of the process's devices */
	__u64 tag_bits; /* the bits of an address's top byte that loads and stores ignore */
	__u32 event_count, generation;
	__u64 read_began_ns;
	__u32 hit_time; /* of reading a cached line, in sixteenths of a nanosecond */
	struct pgs_process process;
	struct pgs_range running; /* the code range that pc is in */
	struct pgs_range found; /* the result of a range search */
	struct pgs_origin origins[PGS_REG_EXTRA];
	/* Index entries that were used lately. The index itself is too large to stay in a cache. */
	__u64 recent[PGS_RECENT_TARGETS];
	struct pgs_line_state states[PGS_LINES];
	__u8 marks[PGS_LINES]; /* valid while the slot's tag has this trace's stamp */
	/* One more, because the last bytes of a line are reached through a whole word. */
	struct pgs_line lines[PGS_LINES + 1] __attribute__((aligned(64)));
	struct pgs_spilled_line spilled[PGS_SPILLED_LINES];
	/* These two leave the kernel together. */
	struct pgs_sample sample;
	struct pgs_trace trace;
};
