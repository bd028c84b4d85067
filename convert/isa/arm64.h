/* Fields of A64 instructions, for all that decodes them. */
#pragma once

#include "isa/insn.h"

enum { A64_LINK = 30, A64_SP = 31, A64_SIZE = 4 };

static inline uint32_t a64_field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t a64_signed(uint32_t word, unsigned low, unsigned width)
{
	int64_t sign = 1LL << (width - 1);
	return ((int64_t)a64_field(word, low, width) ^ sign) - sign;
}

static inline bool a64_bit(uint32_t word, unsigned place)
{
	return word >> place & 1;
}

static inline bool a64_is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static inline bool a64_is_conditional_on_flags(uint32_t word)
{
	return a64_is(word, 0xff000000, 0x54000000);
}

/* cbz, cbnz, tbz and tbnz. */
static inline bool a64_is_conditional_on_register(uint32_t word)
{
	return a64_is(word, 0x7c000000, 0x34000000);
}

/* The distance that adr adds, or adrp in pages. */
static inline int64_t a64_address_distance(uint32_t word)
{
	return a64_signed(word, 5, 19) * 4 + a64_field(word, 29, 2);
}

/* The flow of an instruction, and how far a direct branch goes. */
enum pgs_flow pgs_a64_flow(uint32_t word, int64_t *distance);
/* The immediate of a logical instruction. False for a reserved encoding. */
bool pgs_a64_bitmask(uint32_t word, uint64_t *out);
/* Appends assembly text. */
void pgs_a64_describe(uint32_t word, uint64_t vaddr, struct pgs_buf *text);

/* The slot that an arm64 stub of the procedure linkage table jumps through, or 0. */
uint64_t pgs_arm64_stub_slot(struct pgs_cursor stub, uint64_t vaddr);
