/*
 * The lookahead interpreter: one source, compiled for BPF and natively.
 *
 * Steps run in chunks. A chunk is a plain bounded loop with the common micro-ops inlined, so there
 * is no call per step, and no need for may_goto or bpf_loop.
 */
#pragma once

#include "bpf/generated.h"
#include "bpf/memory.h"
#include "bpf/rare_ops.h"

#define PGS_CHUNK_STEPS 64
#define PGS_MAX_CHUNKS 512

/* Not an ending: the chunk stops because m->pc may be on another page. */
#define LEAVE_PAGE PGS_END_NR

PGS_INLINE void add_event(struct pgs_machine *m, __u32 from, __u32 to)
{
	__u64 count = m->event_count;
	m->event_count = (__u32)count + 1;
	AT(m, trace.events, bounded(count, PGS_MAX_EVENTS - 1)) = (struct pgs_event){ from, to };
}

/* Only a place in a mapped file leaves the kernel here; user space checks that it is a type. */
PGS_OUTLINE int note_type(struct pgs_machine *m, __u64 base)
{
	if (m && find_object(m, base))
		add_event(m, PGS_EVENT_TYPE | m->found.object, (__u32)(base - m->found.base));
	return 0;
}

PGS_INLINE struct pgs_origin *origin_of(struct pgs_machine *m, __u64 reg)
{
	return &AT(m, origins, bounded(reg, PGS_REG_EXTRA - 1));
}

PGS_INLINE int jump_indirectly(struct pgs_machine *m, const struct pgs_uop *uop, __u32 from)
{
	if (AT(m, unknown, uop->a))
		return PGS_END_UNKNOWN_TARGET;
	__u64 address = AT(m, regs, uop->a);
	m->pc = recent_pc(m, address);
	int end = pgs_likely(m->pc) ? PGS_END_NONE : go_to_address(m, address);
	if (end)
		return end;
	if (uop->typed && origin_of(m, uop->a)->value == address)
		note_type(m, origin_of(m, uop->a)->base);
	add_event(m, from, m->pc);
	return PGS_END_NONE;
}

/* The code has changed. It may have been lifted again since the jump to here was linked. */
PGS_OUTLINE int find_newer_code(struct pgs_machine *m, __u32 offset)
{
	if (!m)
		return PGS_END_STALE;
	__u32 stale_pc = m->pc;
	m->recent[recent_slot(offset)] = 0;
	int end = go_to_address(m, m->running.base + offset);
	return end ? end : stale_pc - m->pc < PGS_MAX_GUARDS ? PGS_END_STALE : PGS_END_NONE;
}

PGS_INLINE int run_guard(struct pgs_machine *m, const struct pgs_uop *uop, __u32 pc)
{
	__u64 address = m->running.base + pgs_guard_offset(uop) + uop->scale;
	__u64 slot = slot_of(address), value, unknown;
	if (pgs_likely(is_at_hand(m, slot, address, uop->cut))) {
		value = read_at_hand(m, slot, address, uop->cut, &unknown);
	} else {
		int end = load_slowly(m, address, uop->cut);
		if (end)
			return end;
		value = m->loaded;
		unknown = m->loaded_unknown;
	}
	m->trace.steps--; /* the real CPU has no such work */
	if (pgs_likely(!unknown && cut_to(value, uop->cut) == pgs_guard_bytes(uop)))
		return PGS_END_NONE;
	m->pc = pc;
	return find_newer_code(m, pgs_guard_offset(uop));
}

/* Reads a word that the thread itself may never read, so failing ends nothing. 0 if it fails. */
PGS_OUTLINE int peek(struct pgs_machine *m, __u64 address)
{
	if (!m || address & 7 || address >> PGS_USER_ADDRESS_BITS || address < PGS_LEAST_ADDRESS)
		return 0;
	__u64 slot = slot_of(address), unknown = 0;
	if (is_at_hand(m, slot, address, 0)) {
		m->loaded = read_at_hand(m, slot, address, 0, &unknown);
		return !unknown;
	}
	struct pgs_range_list devices = m->process.devices;
	if (address - m->devices_start < m->devices_size &&
	    find_range(m, devices.first, devices.count, address))
		return 0;
	__u32 stall_ns = m->trace.stall_ns;
	if (host_read(m, &m->lines[PGS_LINES], address & ~LINE_MASK))
		return 0;
	m->trace.stall_ns = stall_ns;
	m->loaded = m->lines[PGS_LINES].words[bounded(address / 8, PGS_LINE_BYTES / 8 - 1)];
	return 1;
}

/* A method table, or the canonical one that it names, has a class that points back to it. */
PGS_OUTLINE int is_method_table(struct pgs_machine *m, __u64 table)
{
	if (!m || !peek(m, table + PGS_CLR_TABLE_CLASS))
		return 0;
	if (m->loaded & PGS_CLR_IS_CANONICAL_TABLE) {
		table = m->loaded - PGS_CLR_IS_CANONICAL_TABLE;
		if (!peek(m, table + PGS_CLR_TABLE_CLASS))
			return 0;
	}
	return peek(m, m->loaded + PGS_CLR_CLASS_TABLE) && m->loaded == table;
}

/* Only method tables and addresses of code leave the kernel here. */
PGS_OUTLINE int run_note(struct pgs_machine *m, __u32 kind, __u64 value, __u64 loaded_from)
{
	if (!m)
		return 0;
	if (kind == PGS_NOTE_EQUAL) {
		if (m->unknown_flags & PGS_FLAG_Z || !(m->flags & PGS_FLAG_Z))
			return 0;
	} else if (kind != PGS_NOTE_DELEGATE) {
		if (!peek(m, value) || (kind == PGS_NOTE_VIRTUAL && m->loaded != loaded_from))
			return 0;
		value = m->loaded;
	}
	int may_be_code = kind == PGS_NOTE_EQUAL || kind == PGS_NOTE_DELEGATE;
	if (!(may_be_code && find_object(m, value) && m->found.is_code) &&
	    (kind == PGS_NOTE_DELEGATE || !is_method_table(m, value)))
		return 0;
	__u32 from = PGS_EVENT_TYPE | PGS_EVENT_NOTE | (m->pc - 1);
	add_event(m, from, (__u32)value);
	add_event(m, from, (__u32)(value >> 32));
	return 0;
}

PGS_INLINE __u32 holds(const struct pgs_machine *m, const struct pgs_uop *uop)
{
	return uop->truth >> m->flags & 1;
}

PGS_INLINE int run_load(struct pgs_machine *m, const struct pgs_uop *uop, __u64 x, __u64 y,
			__u64 unknown)
{
	__u64 address = x + y, slot = slot_of(address), value = 0;
	AT(m, regs, uop->writeback) = x + (__u64)(__s64)uop->step;
	origin_of(m, uop->dst)->base = x;
	if (pgs_unlikely(unknown)) {
		/* The value stays unknown. */
	} else if (pgs_likely(is_at_hand(m, slot, address, uop->cut)) ||
		   fetch_quickly(m, slot, address, uop->cut)) {
		value = read_at_hand(m, slot, address, uop->cut, &unknown);
	} else {
		int end = load_slowly(m, address, uop->cut);
		if (end)
			return end;
		value = m->loaded;
		unknown = m->loaded_unknown;
	}
	value = cut_to(sign_extend(value, uop->cut), uop->result_cut);
	origin_of(m, uop->dst)->value = value;
	set_reg(m, uop->dst, value, unknown);
	return PGS_END_NONE;
}

PGS_INLINE int run_store(struct pgs_machine *m, const struct pgs_uop *uop, __u64 x, __u64 y,
			 __u64 unknown)
{
	if (pgs_unlikely(unknown))
		return PGS_END_UNKNOWN_STORE;
	__u64 address = x + y, slot = slot_of(address), value = AT(m, regs, uop->dst);
	AT(m, regs, uop->writeback) = x + (__u64)(__s64)uop->step;
	if (!pgs_likely(is_at_hand(m, slot, address, uop->cut)) &&
	    !fetch_quickly(m, slot, address, uop->cut))
		return store_slowly(m, address, uop->cut, value, AT(m, unknown, uop->dst));
	write_at_hand(m, slot, address, uop->cut, value, AT(m, unknown, uop->dst));
	return PGS_END_NONE;
}

/* Works on operands shifted to the top of the word, so that one formula serves every width. */
PGS_INLINE void run_with_flags(struct pgs_machine *m, const struct pgs_uop *uop, __u32 op, __u64 x,
			       __u64 y, __u64 unknown)
{
	__u64 result, carry = 0, overflow = 0;
	x <<= uop->cut;
	y <<= uop->cut;
	if (op == PGS_OP_SUB_FLAGS) {
		result = x - y;
		overflow = (x ^ y) & (x ^ result);
		carry = overflow ^ x ^ y ^ result;
	} else if (op == PGS_OP_AND_FLAGS) {
		result = x & y;
	} else {
		result = x + y;
		overflow = (x ^ result) & (y ^ result);
		carry = overflow ^ x ^ y ^ result;
	}
	set_reg(m, uop->dst, result >> uop->cut, unknown);
	__u32 flags = sign_and_zero(result);
	update_flags(m, uop,
		     flags | (flags & PGS_FLAG_Z) * (PGS_FLAG_P / PGS_FLAG_Z) |
			     (__u32)((carry >> 63) * PGS_FLAG_C | (overflow >> 63) * PGS_FLAG_V),
		     (__u32)unknown);
}

PGS_INLINE void run_plain(struct pgs_machine *m, const struct pgs_uop *uop, __u32 op, __u64 x,
			  __u64 y, __u64 unknown)
{
	__u32 cut = uop->cut;
	switch (op) {
	case PGS_OP_SUB:
		x -= y;
		break;
	case PGS_OP_AND:
		x &= y;
		break;
	case PGS_OP_OR:
		x |= y;
		break;
	case PGS_OP_XOR:
		x ^= y;
		break;
	case PGS_OP_SHL:
		x <<= y & 63;
		break;
	case PGS_OP_SHR:
		x = cut_to(x, cut) >> (y & 63);
		break;
	case PGS_OP_SAR:
		x = (__u64)((__s64)sign_extend(x, cut) >> (y & 63));
		cut = uop->result_cut;
		break;
	case PGS_OP_MUL:
		x *= y;
		break;
	case PGS_OP_SELECT: {
		__u64 chosen =
			bounded(uop->b ^ ((uop->a ^ uop->b) & -holds(m, uop)), PGS_REG_NR - 1);
		x = AT(m, regs, chosen);
		unknown = AT(m, unknown, chosen) | (m->unknown_flags & uop->needs);
		break;
	}
	case PGS_OP_INSERT:
		x ^= (x ^ y) & ~0ULL >> cut << uop->scale;
		cut = 0;
		break;
	case PGS_OP_CONST:
		x = (__u64)uop->aux << 32 | uop->truth;
		unknown = 0;
		break;
	default:
		update_flags(m, uop, (__u32)(x + y), (__u32)unknown);
		return;
	}
	set_reg(m, uop->dst, cut_to(x, cut), unknown);
}

/* The micro-ops that may leave the page, or that are rare. They work on m->pc. */
PGS_INLINE int run_far(struct pgs_machine *m, const struct pgs_uop *uop, __u32 op, __u32 pc)
{
	if (op == PGS_OP_INDIRECT)
		return jump_indirectly(m, uop, pc);
	if (op == PGS_OP_LOOKUP)
		return go_to_address(m, m->running.base + (__u64)(__s64)uop->imm);
	m->pc = pc + 1;
	if (op >= PGS_OP_FIRST_RARE)
		return run_rare(m, uop);
	if (op == PGS_OP_GOTO)
		m->pc = uop->target;
	else if (op == PGS_OP_GUARD)
		return run_guard(m, uop, pc);
	else if (op == PGS_OP_NOTE && !AT(m, unknown, uop->a))
		run_note(m, uop->aux, AT(m, regs, uop->a), origin_of(m, uop->b)->base);
	else if (op == PGS_OP_NOTE)
		return PGS_END_NONE;
	else if (AT(m, unknown, uop->a))
		return PGS_END_UNKNOWN_BRANCH;
	else if (!cut_to(AT(m, regs, uop->a), uop->cut))
		m->pc = pc + uop->target;
	return PGS_END_NONE;
}

/* Runs one micro-op, and moves *pc on unless the trace ends there. */
PGS_INLINE int step(struct pgs_machine *m, const struct pgs_uop_page *page, __u64 *pc)
{
	const struct pgs_uop *uop = &page->uops[bounded(*pc, PGS_PAGE_UOPS - 1)];
	__u32 op = uop->op;
	if (op == PGS_OP_BRANCH || op == PGS_OP_JUMP) {
		if (pgs_unlikely(m->unknown_flags & uop->needs))
			return PGS_END_UNKNOWN_BRANCH;
		/* The event is written either way, and kept if the branch is taken. */
		__u64 taken = holds(m, uop), count = m->event_count;
		AT(m, trace.events, bounded(count, PGS_MAX_EVENTS - 1)) =
			(struct pgs_event){ (__u32)*pc, uop->target };
		m->event_count = (__u32)(count + taken);
		taken = -taken;
		pgs_fresh(taken);
		*pc += 1;
		*pc ^= (*pc ^ uop->target) & taken;
		return PGS_END_NONE;
	}
	__u64 x = AT(m, regs, uop->a);
	__u64 y = (AT(m, regs, uop->b) << uop->scale) + (__u64)(__s64)uop->imm;
	__u64 unknown = AT(m, unknown, uop->a) | AT(m, unknown, uop->b);
	int end = PGS_END_NONE;
	pgs_opaque(op);
	if (op <= PGS_OP_STORE) {
		if (op == PGS_OP_ADD)
			set_reg(m, uop->dst, cut_to(x + y, uop->cut), unknown);
		else if (op == PGS_OP_LOAD)
			end = run_load(m, uop, x, y, unknown);
		else if (op == PGS_OP_STORE)
			end = run_store(m, uop, x, y, unknown);
		else
			end = uop->aux && uop->aux < PGS_END_NR ? (int)uop->aux :
								  PGS_END_UNMODELLED;
	} else if (op <= PGS_OP_ADD_FLAGS) {
		run_with_flags(m, uop, op, x, y, unknown);
	} else if (op <= PGS_OP_SET_FLAGS) {
		run_plain(m, uop, op, x, y, unknown);
	} else {
		end = run_far(m, uop, op, (__u32)*pc);
		if (end)
			return end;
		end = (m->pc ^ *pc) >> PGS_PAGE_BITS ? LEAVE_PAGE : PGS_END_NONE;
		*pc = m->pc;
		return end;
	}
	if (pgs_unlikely(end))
		return end;
	*pc += 1;
	return PGS_END_NONE;
}

PGS_OUTLINE int run_chunk(struct pgs_machine *m)
{
	if (!m)
		return PGS_END_TRAP;
	const struct pgs_uop_page *page = host_page(m, m->pc >> PGS_PAGE_BITS);
	if (!page)
		return PGS_END_TRAP;
	__u64 pc = m->pc;
	__u32 steps = 0;
	int end = PGS_END_NONE;
	PGS_ROLLED
	for (; steps < PGS_CHUNK_STEPS; steps++) {
		end = step(m, page, &pc);
		if (end)
			break;
	}
	m->pc = (__u32)pc;
	m->trace.steps += steps;
	return end == LEAVE_PAGE ? PGS_END_NONE : end;
}

/* Makes everything unknown. The caller then gives the registers, the flags and m->process. */
PGS_OUTLINE int pgs_machine_reset(struct pgs_machine *m)
{
	if (!m)
		return 0;
	for (int i = 0; i < PGS_REG_NR / 8; i++)
		((aliased_word *)m->unknown)[i] = 0x0101010101010101ULL;
	for (int i = 0; i < PGS_REG_EXTRA; i++)
		m->origins[i].value = 0;
	set_reg(m, PGS_REG_ZERO, 0, 0);
	set_reg(m, PGS_REG_ONE, 1, 0);
	m->unknown[PGS_REG_BASE] = 0;
	m->flags = 0;
	m->unknown_flags = PGS_FLAGS_ALL;
	m->running.end = 0;
	m->trace.steps = 0;
	m->trace.stall_ns = 0;
	m->event_count = 0;
	return forget_memory(m);
}

/* Fills m->trace with what the thread will do from `ip` on, for about `budget` micro-ops. */
PGS_OUTLINE int pgs_machine_run(struct pgs_machine *m, __u64 ip, __u32 budget)
{
	if (!m)
		return 0;
	span_devices(m);
	int end = go_to_address(m, ip);
	m->trace.started = !end;
	m->trace.first_pc = m->pc;
	PGS_ROLLED
	for (int i = 0; i < PGS_MAX_CHUNKS && !end; i++) {
		if (m->trace.steps >= budget ||
		    m->event_count > PGS_MAX_EVENTS - 2 * PGS_CHUNK_STEPS)
			break;
		end = run_chunk(m);
	}
	m->trace.event_count = (__u16)m->event_count;
	m->trace.last_pc = m->pc;
	m->trace.end = (__u8)(end ? end : PGS_END_BUDGET);
	return 0;
}
