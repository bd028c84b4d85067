/* Moves of whole vectors, and of their lanes. */
#include "binary/lift/x86_64/vector.h"

enum kind { NONE, WHOLE, LOW, SCALAR, TO_HALF };

static const struct form {
	uint8_t kind, bits;
	uint8_t to, from; /* lanes, for TO_HALF */
} forms[X86_MNEMONICS] = {
	X86_BOTH(MOVAPS, WHOLE, 32),
	X86_BOTH(MOVUPS, WHOLE, 32),
	X86_BOTH(MOVAPD, WHOLE, 64),
	X86_BOTH(MOVUPD, WHOLE, 64),
	X86_BOTH(MOVDQA, WHOLE, 64),
	X86_BOTH(MOVDQU, WHOLE, 64),
	X86_BOTH(LDDQU, WHOLE, 64),
	X86_BOTH(MOVNTDQ, WHOLE, 64),
	X86_BOTH(MOVNTDQA, WHOLE, 64),
	X86_BOTH(MOVNTPS, WHOLE, 32),
	X86_BOTH(MOVNTPD, WHOLE, 64),
	X86_ONLY(VMOVDQA32, WHOLE, 32),
	X86_ONLY(VMOVDQA64, WHOLE, 64),
	X86_ONLY(VMOVDQU8, WHOLE, 8),
	X86_ONLY(VMOVDQU16, WHOLE, 16),
	X86_ONLY(VMOVDQU32, WHOLE, 32),
	X86_ONLY(VMOVDQU64, WHOLE, 64),
	X86_BOTH(MOVD, LOW, 32),
	X86_BOTH(MOVQ, LOW, 64),
	X86_BOTH(MOVSS, SCALAR, 32),
	X86_BOTH(MOVSD, SCALAR, 64),
	X86_BOTH(MOVLPS, TO_HALF, 64, 0, 0),
	X86_BOTH(MOVLPD, TO_HALF, 64, 0, 0),
	X86_BOTH(MOVHPS, TO_HALF, 64, 1, 0),
	X86_BOTH(MOVHPD, TO_HALF, 64, 1, 0),
	X86_BOTH(MOVLHPS, TO_HALF, 64, 1, 0),
	X86_BOTH(MOVHLPS, TO_HALF, 64, 0, 1),
};

static struct x86_vector fetch(struct x86_lifter *l, x86_operand *source)
{
	return x86_is_memory(source) ? x86_load_vector(l, source, x86_vector_target(l)) :
				       x86_read_vector(l, source);
}

static struct x86_vector low_part(struct x86_lifter *l, unsigned bits)
{
	x86_operand *source = x86_last_source(l);
	struct x86_vector value = x86_filled(PGS_REG_ZERO);
	value.lane[0] = fetch(l, source).lane[0];
	if (bits < 64 && x86_is_vector(source) && x86_is_vector(l->op[0]))
		value.lane[0] = pgs_compute(l->e, PGS_OP_ADD, bits, value.lane[0], pgs_imm(0));
	return value;
}

static struct x86_vector merged(struct x86_lifter *l, const struct form *form)
{
	uint8_t part = x86_read_vector(l, x86_last_source(l)).lane[form->from];
	struct x86_vector value = x86_read_vector(l, x86_first_source(l));
	if (form->bits < 64)
		part = pgs_compute(l->e, PGS_OP_INSERT, form->bits, value.lane[0], pgs_reg(part));
	value.lane[form->to] = part;
	return value;
}

static struct x86_vector moved(struct x86_lifter *l, const struct form *form)
{
	x86_operand *source = x86_last_source(l);
	bool stores = x86_is_memory(l->op[0]);
	if (form->kind == WHOLE)
		return fetch(l, source);
	if (form->kind == TO_HALF && stores)
		return x86_filled(x86_read_vector(l, source).lane[form->to]);
	if (form->kind == LOW || (form->kind == SCALAR && (stores || x86_is_memory(source))))
		return low_part(l, form->bits);
	return merged(l, form);
}

static void zero_lanes_from(struct x86_lifter *l, unsigned first)
{
	for (unsigned vector = 0; vector < 16; vector++) {
		for (unsigned lane = first; lane < 4; lane++)
			pgs_emit_move(l->e, 64, x86_lane(vector, lane), PGS_REG_ZERO);
	}
}

bool x86_lift_vector_move(struct x86_lifter *l)
{
	if (l->insn.mnemonic == X86(VZEROUPPER) || l->insn.mnemonic == X86(VZEROALL)) {
		zero_lanes_from(l, l->insn.mnemonic == X86(VZEROALL) ? 0 : 2);
		return true;
	}
	const struct form *form = &forms[l->insn.mnemonic];
	/* The string instruction movsd has no visible operands. */
	if (!form->kind || !l->count || (x86_is_masked(l) && form->kind != WHOLE))
		return false;
	return x86_write_vector(l, moved(l, form), form->bits);
}
