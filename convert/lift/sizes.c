/* Has a trace report the size that it passes to memcpy and its kin. */
#include "lift/passes.h"

#include "isa/arm64.h"

/* rdx and x2. */
#define THIRD_ARGUMENT 2

/* The offset of the slot that an instruction goes through, or begins to; or 0. */
static uint64_t slot_of(const struct pgs_code_span *code, uint32_t offset,
			const struct pgs_lifted *lifted)
{
	if (code->arch == PGS_ARCH_ARM64)
		return pgs_arm64_stub_slot((struct pgs_cursor){ code->bytes, code->size,
								offset - code->first_offset,
								false },
					   offset);
	const struct pgs_uop *load = lifted->uops, *last = &lifted->uops[lifted->count - 1];
	return last->op == PGS_OP_INDIRECT && load->op == PGS_OP_LOAD && load->a == PGS_REG_BASE &&
			       load->dst == last->a ?
		       (uint32_t)load->imm :
		       0;
}

void pgs_add_size(const struct pgs_code_span *code, uint32_t offset, struct pgs_lifted *lifted)
{
	uint64_t slot = code->takes_size ? slot_of(code, offset, lifted) : 0;
	if (!slot || !code->takes_size(code->file, slot))
		return;
	memmove(lifted->uops + 1, lifted->uops, lifted->count++ * sizeof(*lifted->uops));
	lifted->uops[0] = (struct pgs_uop){ .op = PGS_OP_RECEIVER,
					    .dst = PGS_REG_SINK,
					    .a = THIRD_ARGUMENT,
					    .b = PGS_REG_ZERO,
					    .imm = lifted->is_call,
					    .aux = PGS_RECEIVER_SIZE };
}
