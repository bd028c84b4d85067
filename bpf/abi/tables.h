/* The tables that user space fills and the interpreter reads, and the trace that comes back. */
#pragma once

#include "bpf/abi/uop.h"

/* A pc numbers a micro-op. The targets of conditional branches stay within a page. */
#define PGS_PAGE_BITS 16
#define PGS_PAGE_UOPS (1U << PGS_PAGE_BITS)

/* Where a micro-op came from. */
struct pgs_code_place {
	__u32 object, offset;
};

/* The micro-ops of a row are all of one object. */
#define PGS_ROW_UOPS 16
/* The offset of a micro-op that no instruction of the object gave. */
#define PGS_NO_OFFSET 0xffffffffU

struct pgs_uop_page {
	struct pgs_uop uops[PGS_PAGE_UOPS];
	__u32 offsets[PGS_PAGE_UOPS];
	__u16 objects[PGS_PAGE_UOPS / PGS_ROW_UOPS];
};

/* The kernel gets pages in volumes, as they are needed. */
#define PGS_VOLUME_PAGES 8

#define PGS_PC_BITS 23
#define PGS_PC_MASK ((1U << PGS_PC_BITS) - 1)
#define PGS_OFFSET_BITS 30
#define PGS_OBJECT_BITS 12
#define PGS_LINE_BYTES 64

static inline __u64 pgs_index_key(__u32 object, __u32 offset)
{
	return (__u64)object << PGS_OFFSET_BITS | offset;
}

/*
 * The index finds the first micro-op of every lifted instruction. Code that was swept, in the order
 * of its addresses, needs only an entry for each line: the rest of the way is in `offsets`.
 */
struct pgs_line_entry {
	__u64 head; /* the line's key, PGS_LINE_OVERRULED, and its first pc or 0; 0 if empty */
	__u64 checksum; /* 0 if traces do not compare the line with memory */
};

#define PGS_LINE_OVERRULED (1U << PGS_PC_BITS) /* by a single entry, for some instruction */
#define PGS_LINE_KEY_SHIFT (PGS_PC_BITS + 1)
#define PGS_LINE_PROBES 16
#define PGS_LINE_REACH 256 /* micro-ops that are looked through */

/* Any other instruction has a single entry, in a bucket. 0 is an empty one. */
#define PGS_BUCKET_ENTRIES 8
#define PGS_BUCKET_PROBES 4

/* The index has a part for each page that the table may have, and a hash picks the part. */
#define PGS_PART_LINES (PGS_PAGE_UOPS / 8)
#define PGS_PART_BUCKETS (PGS_PAGE_UOPS / 4 / PGS_BUCKET_ENTRIES)

struct pgs_index_part {
	struct pgs_line_entry lines[PGS_PART_LINES];
	__u64 buckets[PGS_PART_BUCKETS][PGS_BUCKET_ENTRIES];
};

/*
 * The part, the place and the step are separate fields of the hash. After one product alone, those
 * of neighbouring keys move in step, and probes run out in an index that is nearly empty.
 */
static inline __u64 pgs_index_hash(__u64 key)
{
	__u64 product = key * 0x9e3779b97f4a7c15ULL;
	return (product ^ product >> 32) * 0x9e3779b97f4a7c15ULL;
}

static inline __u32 pgs_part_of(__u64 hash, __u32 parts)
{
	return (__u32)((hash >> 48) * parts >> 16);
}

/* One word, so that it appears at once. The key's lowest bit follows from where it is kept. */
static inline __u64 pgs_single_entry(__u64 key, __u32 pc)
{
	return key >> 1 << PGS_PC_BITS | pc;
}

static inline __u64 pgs_single_hash(__u64 key)
{
	return pgs_index_hash(key >> 1);
}

static inline __u32 pgs_bucket_index(__u64 key, __u32 probe)
{
	return ((__u32)(pgs_single_hash(key) >> 36) + 2 * probe + (key & 1)) % PGS_PART_BUCKETS;
}

static inline __u64 pgs_line_key(__u32 object, __u32 offset)
{
	return pgs_index_key(object, offset) / PGS_LINE_BYTES;
}

/* Four lines that are neighbours have neighbouring entries. */
static inline __u64 pgs_line_hash(__u64 key)
{
	return pgs_index_hash(key / 4);
}

static inline __u32 pgs_line_index(__u64 key, __u32 probe)
{
	__u64 hash = pgs_line_hash(key);
	__u32 group = (__u32)(hash >> 36) + probe * ((__u32)(hash >> 24) | 1);
	return (group * 4 + (key & 3)) % PGS_PART_LINES;
}

/* It is odd, so an even value matches nothing. */
static inline __attribute__((always_inline)) __u64 pgs_line_checksum(const __u64 *words)
{
	__u64 sum = 0;
	for (int i = 0; i < PGS_LINE_BYTES / 8; i++)
		sum = (sum ^ sum >> 32 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	return (sum ^ sum >> 32) | 1;
}

/*
 * A seal stands for one version of a file, with all of its code in one mapping. While the kernel's
 * mapping has the seal that the object was lifted under, its lines need not be compared.
 */
#define PGS_SEAL_BROKEN 0
#define PGS_SEAL_GUARDED 1 /* its micro-ops compare for themselves */

struct pgs_sealed {
	__u64 changed_s, changed_ns, file_size;
	__u64 start, end; /* of the mapping, as offsets in the object */
	__u64 file_page;
};

static inline __attribute__((always_inline)) __u64 pgs_seal_of(const struct pgs_sealed *sealed)
{
	__u64 sum = 0;
	for (unsigned i = 0; i < sizeof(*sealed) / sizeof(sum); i++)
		sum = (sum ^ sum >> 32 ^ ((const __u64 *)sealed)[i]) * 0x9e3779b97f4a7c15ULL;
	return sum | 2;
}

/* Part of a process's address space. Lists of them are sorted, and never change once published. */
struct pgs_range {
	__u64 start, end;
	__u64 base; /* the run-time address of the object's offset 0 */
	__u32 object; /* from 1 */
	__u32 is_code; /* otherwise data of the object's file, where type handles lie */
};
_Static_assert(sizeof(struct pgs_range) == 32, "shared with the kernel, so no padding");

#define PGS_RANGE_LIST_BITS 12

struct pgs_range_list {
	__u32 first, count;
};

struct pgs_process {
	struct pgs_range_list objects;
	__u32 moves_thread_pointer; /* by itself, so the kernel's copy may be out of date */
};

/*
 * Sizes fall into buckets, which go by their least size. Those up to 8, and the powers of two up to
 * 512, have one each, since a compiler can copy them with no loop. Each gap between is one bucket.
 */
#define PGS_MOST_SINGLE_SIZE 8
#define PGS_LAST_BUCKET 513

static inline __attribute__((always_inline)) __u32 pgs_size_bucket(__u64 size)
{
	if (size >= PGS_LAST_BUCKET)
		return PGS_LAST_BUCKET;
	__u32 below = (__u32)size >> 1;
	below |= below >> 1;
	below |= below >> 2;
	below |= below >> 4;
	below |= below >> 8;
	return size <= PGS_MOST_SINGLE_SIZE ? (__u32)size : below + 1 + !!(size & below);
}

/* The largest size of any bucket but the last. */
static inline __u64 pgs_bucket_end(__u64 bucket)
{
	return bucket <= PGS_MOST_SINGLE_SIZE || !(bucket & 1) ? bucket : 2 * (bucket - 1) - 1;
}

/* A taken branch, as two pcs; or, just before one, the possible type handle of its receiver. */
struct pgs_event {
	__u32 from, to;
};

/* Set in `from`, beside the object; `to` is then the offset. */
#define PGS_EVENT_TYPE 0x80000000U
/*
 * Set with it in a pair of events from a PGS_OP_RECEIVER. Both have its pc in `from`, and their
 * `to` are the low and the high half of its value.
 */
#define PGS_EVENT_RECEIVER 0x40000000U
/* Set with it instead for a PGS_RECEIVER_SIZE. `from` has its pc, and `to` the bucket. */
#define PGS_EVENT_SIZE 0x20000000U
#define PGS_MAX_EVENTS 2048

struct pgs_trace {
	__u32 first_pc, last_pc; /* the instruction at last_pc was reached, and not completed */
	__u32 missed_object, missed_offset; /* for PGS_END_NOT_LIFTED and PGS_END_STALE */
	__u32 steps; /* micro-ops run */
	__u32 stall_ns; /* that reads of memory waited beyond a cache hit; 0 where not measured */
	__u32 chased_lines; /* reached by a pointer in the line that was fetched just before */
	__u16 event_count;
	__u8 end; /* enum pgs_end */
	__u8 started; /* the first instruction was found */
	struct pgs_event events[PGS_MAX_EVENTS];
};

static inline int pgs_trace_wants_code(const struct pgs_trace *trace)
{
	return trace->end == PGS_END_NOT_LIFTED || trace->end == PGS_END_STALE;
}
