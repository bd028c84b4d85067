#include "binary/lift/x86_64/vector.h"

unsigned x86_lanes(x86_operand *op)
{
	if (x86_is_vector(op))
		return 2U << (op->reg.value - ZYDIS_REGISTER_XMM0) / 32;
	return (op->size + 63U) / 64;
}

struct x86_vector x86_filled(unsigned reg)
{
	struct x86_vector vector;
	memset(vector.lane, (int)reg, sizeof(vector.lane));
	return vector;
}

struct x86_vector x86_temps(struct x86_lifter *l, unsigned lanes)
{
	struct x86_vector vector = x86_filled(PGS_REG_ZERO);
	for (unsigned i = 0; i < lanes; i++)
		vector.lane[i] = pgs_temp(l->e);
	return vector;
}

static unsigned source_end(const struct x86_lifter *l)
{
	return l->count - x86_is_immediate(l->op[l->count - 1]);
}

x86_operand *x86_first_source(const struct x86_lifter *l)
{
	return l->op[source_end(l) - 2];
}

x86_operand *x86_last_source(const struct x86_lifter *l)
{
	return l->op[source_end(l) - 1];
}

unsigned x86_control(const struct x86_lifter *l)
{
	return (uint8_t)l->op[l->count - 1]->imm.value.u;
}

/* Lanes that have no register are `missing`. */
static struct x86_vector lanes_of(x86_operand *op, uint8_t missing)
{
	struct x86_vector vector;
	for (unsigned i = 0; i < X86_MAX_LANES; i++) {
		uint8_t reg = x86_lane((op->reg.value - ZYDIS_REGISTER_XMM0) % 32, i);
		vector.lane[i] = reg == PGS_REG_UNKNOWN ? missing : reg;
	}
	return vector;
}

static bool is_embedded_broadcast(const struct x86_lifter *l)
{
	return l->insn.avx.broadcast.mode && !l->insn.avx.broadcast.is_static;
}

struct x86_vector x86_load_vector(struct x86_lifter *l, x86_operand *op, struct x86_vector into)
{
	struct x86_vector vector = x86_filled(PGS_REG_ZERO);
	struct pgs_address address = x86_address(l, op);
	for (unsigned i = 0; i < x86_lanes(op); i++, address.rest.imm += 8) {
		pgs_emit_load(l->e, PGS_MIN(64, op->size), into.lane[i], address);
		vector.lane[i] = into.lane[i] == PGS_REG_SINK ? PGS_REG_UNKNOWN : into.lane[i];
	}
	if (!is_embedded_broadcast(l))
		return vector;
	if (op->size == 32)
		pgs_emit_insert(l->e, 32, 32, vector.lane[0], vector.lane[0], vector.lane[0]);
	return x86_filled(vector.lane[0]);
}

struct x86_vector x86_read_vector(struct x86_lifter *l, x86_operand *op)
{
	if (x86_is_vector(op))
		return lanes_of(op, PGS_REG_UNKNOWN);
	if (x86_is_memory(op))
		return x86_load_vector(l, op, x86_temps(l, x86_lanes(op)));
	struct x86_vector vector = x86_filled(PGS_REG_ZERO);
	vector.lane[0] = x86_read(l, op);
	if (op->size < 64)
		vector.lane[0] =
			pgs_compute(l->e, PGS_OP_ADD, op->size, vector.lane[0], pgs_imm(0));
	return vector;
}

struct x86_vector x86_vector_target(struct x86_lifter *l)
{
	x86_operand *op = l->op[0];
	if (x86_is_vector(op) && !x86_is_masked(l))
		return lanes_of(op, PGS_REG_SINK);
	return x86_temps(l, x86_lanes(op));
}

void x86_set_register(struct x86_lifter *l, x86_operand *op, const struct x86_vector *value,
		      unsigned lanes)
{
	struct x86_vector to = lanes_of(op, PGS_REG_SINK), from = *value;
	/* The moves happen at once, so a lane that is read after it is written needs a copy. */
	for (unsigned i = 1; i < lanes; i++) {
		for (unsigned earlier = 0; earlier < i; earlier++) {
			if (from.lane[i] == to.lane[earlier] &&
			    from.lane[earlier] != to.lane[earlier])
				from.lane[i] =
					pgs_compute(l->e, PGS_OP_ADD, 64, from.lane[i], pgs_imm(0));
		}
	}
	for (unsigned i = 0; i < (x86_is_legacy(l) ? lanes : X86_MAX_LANES); i++)
		pgs_emit_move(l->e, 64, to.lane[i], i < lanes ? from.lane[i] : PGS_REG_ZERO);
}

bool x86_write_vector(struct x86_lifter *l, struct x86_vector value, unsigned element_bits)
{
	x86_operand *op = l->op[0];
	(void)element_bits;
	if (x86_is_masked(l))
		return false;
	if (x86_is_vector(op)) {
		x86_set_register(l, op, &value, x86_lanes(op));
	} else if (x86_is_memory(op)) {
		struct pgs_address address = x86_address(l, op);
		for (unsigned i = 0; i < x86_lanes(op); i++, address.rest.imm += 8)
			pgs_emit_store(l->e, PGS_MIN(64, op->size), value.lane[i], address);
	} else {
		x86_write(l, op, value.lane[0]);
	}
	return true;
}
