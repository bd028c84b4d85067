/* A64 instructions. Every word counts as one, since only its flow matters here. */
#include "isa/arm64.h"

static enum pgs_flow register_flow(uint32_t word)
{
	if (a64_is(word, 0xfffffc1f, 0xd65f0000) || a64_is(word, 0xfffffbff, 0xd65f0bff))
		return PGS_FLOW_RETURN;
	if (a64_is(word, 0xffdffc1f, 0xd61f0000) || a64_is(word, 0xffdff81f, 0xd61f081f) ||
	    a64_is(word, 0xffdff800, 0xd71f0800))
		return a64_bit(word, 21) ? PGS_FLOW_INDIRECT_CALL : PGS_FLOW_INDIRECT_JUMP;
	return PGS_FLOW_TRAP;
}

enum pgs_flow pgs_a64_flow(uint32_t word, int64_t *distance)
{
	*distance = 0;
	if (a64_is(word, 0x7c000000, 0x14000000)) {
		*distance = a64_signed(word, 0, 26) * A64_SIZE;
		return a64_bit(word, 31) ? PGS_FLOW_CALL : PGS_FLOW_JUMP;
	}
	if (a64_is_conditional_on_flags(word)) {
		*distance = a64_signed(word, 5, 19) * A64_SIZE;
		return a64_field(word, 1, 3) == 7 ? PGS_FLOW_JUMP : PGS_FLOW_CONDITIONAL;
	}
	if (a64_is_conditional_on_register(word)) {
		*distance = a64_signed(word, 5, a64_bit(word, 25) ? 14 : 19) * A64_SIZE;
		return PGS_FLOW_CONDITIONAL;
	}
	if (a64_is(word, 0xfe000000, 0xd6000000))
		return register_flow(word);
	bool stops = word >> 16 == 0 || a64_is(word, 0xffe0001f, 0xd4200000) ||
		     a64_is(word, 0xffe0001f, 0xd4400000); /* udf, brk and hlt */
	return stops ? PGS_FLOW_TRAP : PGS_FLOW_NEXT;
}

bool pgs_a64_bitmask(uint32_t word, uint64_t *out)
{
	unsigned sizes = a64_field(word, 22, 1) << 6 | a64_field(~word, 10, 6);
	if (sizes < 2 || (a64_bit(word, 22) && !a64_bit(word, 31)))
		return false;
	unsigned size = 1U << (31 - __builtin_clz(sizes));
	unsigned ones = a64_field(word, 10, 6) % size + 1, turn = a64_field(word, 16, 6) % size;
	if (ones == size)
		return false;
	uint64_t value = (1ULL << ones) - 1;
	for (; size < 64; size *= 2)
		value |= value << size;
	value = value >> turn | value << (-turn & 63);
	*out = a64_bit(word, 31) ? value : (uint32_t)value;
	return true;
}

static bool decode(const uint8_t *code, size_t size, struct pgs_insn *out)
{
	if (size < A64_SIZE || out->vaddr % A64_SIZE)
		return false;
	uint32_t word = pgs_le32(&(struct pgs_cursor){ .data = code, .size = size });
	int64_t distance;
	out->size = A64_SIZE;
	out->flow = pgs_a64_flow(word, &distance);
	out->padding = word == 0xd503201f;
	if (out->flow == PGS_FLOW_CONDITIONAL || out->flow == PGS_FLOW_JUMP ||
	    out->flow == PGS_FLOW_CALL)
		out->target = out->vaddr + (uint64_t)distance;
	else if (a64_is(word, 0x9f000000, 0x10000000))
		out->reference = out->vaddr + (uint64_t)a64_address_distance(word);
	else if (a64_is(word, 0x3b000000, 0x18000000))
		out->reference = out->vaddr + (uint64_t)(a64_signed(word, 5, 19) * A64_SIZE);
	return true;
}

static bool describe(const uint8_t *code, size_t size, uint64_t vaddr, struct pgs_buf *text,
		     uint64_t *constant)
{
	struct pgs_insn insn = { .vaddr = vaddr };
	if (!decode(code, size, &insn))
		return false;
	pgs_a64_describe(pgs_le32(&(struct pgs_cursor){ .data = code, .size = size }), vaddr, text);
	*constant = insn.target ? insn.target : insn.reference;
	return true;
}

/* Of additions, subtractions and comparisons, and of wide moves. */
static uint64_t immediate(const uint8_t *code, size_t size)
{
	uint32_t word = pgs_le32(&(struct pgs_cursor){ .data = code, .size = size });
	unsigned family = a64_field(word, 23, 6);
	return family == 0x22 ? a64_field(word, 10, 12) :
	       family == 0x25 ? a64_field(word, 5, 16) :
				0;
}

const struct pgs_decoder pgs_decoder_arm64 = { .decode = decode,
					       .describe = describe,
					       .immediate = immediate };

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
uint64_t pgs_arm64_stub_slot(struct pgs_cursor stub, uint64_t vaddr)
{
	uint32_t adrp = pgs_le32(&stub), ldr = pgs_le32(&stub);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
	return (vaddr & ~0xfffULL) + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * 8;
}
