/* What a trace reports: taken branches, and type handles that were checked to be no data. */
#pragma once

#include "bpf/interpreter/memory.h"

PGS_INLINE void add_event(struct pgs_machine *m, __u32 from, __u32 to)
{
	__u64 count = m->event_count;
	m->event_count = (__u32)count + 1;
	AT(m, trace.events, bounded(count, PGS_MAX_EVENTS - 1)) = (struct pgs_event){ from, to };
}

/* Only a place in a mapped file leaves the kernel here; user space checks that it is a type. */
PGS_INLINE void report_type(struct pgs_machine *m, __u64 base)
{
	if (find_object(m, base))
		add_event(m, PGS_EVENT_TYPE | m->found.object, (__u32)(base - m->found.base));
}

/* A method table, or the canonical one that it names, has a class that points back to it. */
PGS_OUTLINE int is_method_table(struct pgs_machine *m, __u64 table)
{
	if (!m || !peek(m, table + PGS_CLR_TABLE_CLASS))
		return 0;
	if (m->moved & PGS_CLR_CANONICAL_TAGS) {
		table = m->moved & ~PGS_CLR_CANONICAL_TAGS;
		if (!peek(m, table + PGS_CLR_TABLE_CLASS))
			return 0;
	}
	return peek(m, m->moved + PGS_CLR_CLASS_TABLE) && m->moved == table;
}

/* A register that was set in another way since, or not in this trace, still has its old base. */
PGS_INLINE int was_loaded_from(const struct pgs_machine *m, __u64 reg, __u64 base)
{
	return m->loaded[reg] == m->regs[reg] && m->loaded_from[reg] == base;
}

/* Only method tables, addresses of code and buckets of sizes leave the kernel here. */
PGS_OUTLINE int run_receiver(struct pgs_machine *m, const struct pgs_uop *uop)
{
	if (!m || !uop)
		return 0;
	__u32 kind = uop->aux;
	__u64 value = m->regs[uop->a];
	if (kind == PGS_RECEIVER_COPY) {
		m->loaded[uop->dst] = m->loaded[uop->a];
		m->loaded_from[uop->dst] = m->loaded_from[uop->a];
		set_reg(m, uop->dst, value, m->unknown[uop->a]);
		return 0;
	}
	if (m->unknown[uop->a])
		return 0;
	if (kind == PGS_RECEIVER_SIZE) {
		add_event(m, PGS_EVENT_TYPE | PGS_EVENT_SIZE | m->pc, pgs_size_bucket(value));
		return 0;
	}
	if (kind == PGS_RECEIVER_EQUAL) {
		if (m->unknown_flags & PGS_FLAG_Z || !(m->flags & PGS_FLAG_Z))
			return 0;
	} else if (kind != PGS_RECEIVER_DELEGATE) {
		if (!peek(m, value) ||
		    (kind == PGS_RECEIVER_VIRTUAL && !was_loaded_from(m, uop->b, m->moved)))
			return 0;
		value = m->moved;
	}
	int may_be_code = kind == PGS_RECEIVER_EQUAL || kind == PGS_RECEIVER_DELEGATE;
	if (!(may_be_code && find_object(m, value) && m->found.is_code) &&
	    (kind == PGS_RECEIVER_DELEGATE || !is_method_table(m, value)))
		return 0;
	__u32 from = PGS_EVENT_TYPE | PGS_EVENT_RECEIVER | m->pc;
	add_event(m, from, (__u32)value);
	add_event(m, from, (__u32)(value >> 32));
	return 0;
}
