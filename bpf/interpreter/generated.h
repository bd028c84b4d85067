/* The micro-ops of code that a process makes or patches as it runs. */
#pragma once

#include "bpf/abi/uop.h"

/*
 * PGS_OP_GUARD compares the 64 - cut bits that lie `scale` bytes into its instruction with aux:imm.
 * If they differ, the trace goes on in a newer lifting of the instruction, or ends as stale. The
 * instruction's offset fills the register fields, and `length` is its length.
 */
#define PGS_MAX_GUARDS 2

static inline __u32 pgs_guard_offset(const struct pgs_uop *guard)
{
	return guard->dst | (__u32)guard->a << 8 | (__u32)guard->b << 16 | (__u32)guard->c << 24;
}

static inline __u64 pgs_guard_bytes(const struct pgs_uop *guard)
{
	return (__u64)guard->aux << 32 | guard->truth;
}

/* What a PGS_OP_RECEIVER in .NET code reports; this is its `aux`. */
enum pgs_receiver_kind {
	/* The class of the object in register a, if register b was loaded from that class. */
	PGS_RECEIVER_VIRTUAL,
	PGS_RECEIVER_INTERFACE, /* the class of the object in register a */
	PGS_RECEIVER_CAST, /* the same, before what may be the call of a cast's helper */
	PGS_RECEIVER_DELEGATE, /* the address of code in register a */
	/* The class or the address of code in register a, if the Z flag is set. */
	PGS_RECEIVER_EQUAL,
	/* In any code: reports nothing, but moves register a to dst with its origin. */
	PGS_RECEIVER_COPY,
	/* In any code: the bucket of the size in register a. imm tells a call from a jump. */
	PGS_RECEIVER_SIZE,
};

/* CoreCLR's MethodTable and EEClass, as in .NET 8 to 10. */
#define PGS_CLR_TABLE_CLASS 40
#define PGS_CLR_CLASS_TABLE 16
#define PGS_CLR_CANONICAL_TAGS 3ULL /* .NET 8 sets the one bit, and later releases the other */

#define PGS_LEAST_ADDRESS 0x10000
#define PGS_USER_ADDRESS_BITS 48
