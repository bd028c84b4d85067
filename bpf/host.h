/*
 * What the interpreter needs from the place where it runs. The file that includes interpreter.h
 * defines these functions: once for BPF, and once natively.
 */
#pragma once

#include "bpf/machine.h"

#define PGS_INLINE static inline __attribute__((always_inline))
#define pgs_likely(condition) __builtin_expect(!!(condition), 1)
#define pgs_unlikely(condition) __builtin_expect(!!(condition), 0)

#ifdef __bpf__
/*
 * The verifier checks a global function once, however often it is called. It assumes nothing about
 * the arguments, which is why each of them tests for a NULL machine.
 */
#define PGS_OUTLINE __attribute__((noinline))
#define PGS_ROLLED _Pragma("clang loop unroll(disable)")
/* Keeps the compiler from dropping or moving a mask that only the verifier needs. */
#define pgs_opaque(variable) __asm__ volatile("" : "+r"(variable))
/* Hides where a value came from, so that the compiler neither hoists nor regroups its uses. */
#define pgs_fresh(variable) __asm__("" : "+r"(variable))
#else
#define pgs_fresh(variable) ((void)0)
#define PGS_OUTLINE static __attribute__((noinline))
#define PGS_ROLLED
#define pgs_opaque(variable) ((void)0)
#endif

/* NULL past the end of the table. */
PGS_INLINE const struct pgs_uop_page *host_page(struct pgs_machine *m, __u32 index);
PGS_INLINE const struct pgs_bucket *host_bucket(struct pgs_machine *m, __u32 index);
PGS_INLINE const struct pgs_range *host_range(struct pgs_machine *m, __u32 index);
/* Copies a line of the sampled process. Nonzero if it cannot be read. */
PGS_INLINE long host_read(struct pgs_machine *m, struct pgs_line *line, __u64 address);

/*
 * Element `index` of one of the machine's arrays. BPF has ten registers and no indexed addressing;
 * this form leaves the array's offset to the load or store, and keeps no pointer to it alive.
 */
#ifdef __bpf__
#define AT(m, array, index)                                                     \
	(*({                                                                    \
		char *shifted_ = (char *)(m) + (index) * sizeof((m)->array[0]); \
		pgs_fresh(shifted_);                                            \
		((struct pgs_machine *)shifted_)->array;                        \
	}))
#else
#define AT(m, array, index) ((m)->array[index])
#endif

/* value & mask, in a form that the verifier can follow. */
PGS_INLINE __u64 bounded(__u64 value, __u64 mask)
{
	pgs_fresh(value);
	value &= mask;
	pgs_fresh(value);
	return value;
}

/* 1 or 0, with no branch: BPF has no instruction for it, and the outcome is unpredictable. */
PGS_INLINE __u64 is_nonzero(__u64 value)
{
	__u64 negated = -value;
	pgs_fresh(negated);
	return (value | negated) >> 63;
}

PGS_INLINE __u64 cut_to(__u64 value, __u32 cut)
{
	return value << cut >> cut;
}

PGS_INLINE __u64 sign_extend(__u64 value, __u32 cut)
{
	return (__u64)((__s64)(value << cut) >> cut);
}

PGS_INLINE void set_reg(struct pgs_machine *m, __u64 reg, __u64 value, __u64 unknown)
{
	AT(m, regs, reg) = value;
	AT(m, unknown, reg) = (__u8)unknown;
}

PGS_INLINE void update_flags(struct pgs_machine *m, const struct pgs_uop *uop, __u32 computed,
			     __u32 unknown)
{
	__u32 written = uop->flags.written;
	__u32 spoiled = (__u32)((__s32)-unknown >> 31);
	m->flags ^= (m->flags ^ computed ^ uop->flags.inverted) & written;
	m->unknown_flags ^= (m->unknown_flags ^ spoiled) & written;
	m->unknown_flags |= uop->flags.undefined;
}

/* The N and Z flags of a result whose sign was shifted to the top bit. */
PGS_INLINE __u32 sign_and_zero(__u64 result)
{
	return (__u32)((result >> 63) * PGS_FLAG_N | (is_nonzero(result) ^ 1) * PGS_FLAG_Z);
}
