/* The trace's copy-on-write view of the process's memory. Nothing is ever written back. */
#pragma once

#include "bpf/places.h"

#define LINE_MASK ((__u64)PGS_LINE_BYTES - 1)

enum {
	MARK_WRITTEN = 1,
	MARK_CROWDED = 2, /* a line of this slot is among the spilled ones */
};

#ifdef __bpf__
/* The compiler would split an access that it knows to be unaligned into bytes. */
typedef __u64 aliased_word __attribute__((may_alias));
#else
typedef __u64 aliased_word __attribute__((aligned(1), may_alias));
#endif

PGS_INLINE aliased_word *word_at(struct pgs_machine *m, __u64 slot, __u64 within)
{
	char *shifted = (char *)m + slot * PGS_LINE_BYTES;
	/* Or else the compiler joins the two with an OR, whose bounds older verifiers lose. */
	pgs_fresh(shifted);
	shifted += within;
	pgs_fresh(shifted);
	return (aliased_word *)(shifted + __builtin_offsetof(struct pgs_machine, lines));
}

/* Neighbouring lines never share a slot, so the tag of an access's last byte checks both ends. */
PGS_INLINE __u64 slot_of(__u64 address)
{
	return bounded((address >> 6) + (address >> 15), PGS_LINES - 1);
}

PGS_INLINE __u64 tag_of(const struct pgs_machine *m, __u64 address)
{
	return (address & ~LINE_MASK) | m->stamp;
}

PGS_INLINE int is_at_hand(struct pgs_machine *m, __u64 slot, __u64 address, __u64 cut)
{
	return AT(m, states, slot).tag == tag_of(m, address + 7 - cut / 8);
}

/* Bits above the access's width are garbage. */
PGS_INLINE __u64 read_at_hand(struct pgs_machine *m, __u64 slot, __u64 address, __u64 cut,
			      __u64 *unknown)
{
	__u64 within = address & LINE_MASK;
	*unknown = AT(m, states, slot).unknown >> within & 0xffULL >> cut / 8;
	return *word_at(m, slot, within);
}

PGS_INLINE void write_at_hand(struct pgs_machine *m, __u64 slot, __u64 address, __u64 cut,
			      __u64 value, __u64 unknown)
{
	__u64 within = address & LINE_MASK;
	aliased_word *word = word_at(m, slot, within);
	*word ^= (*word ^ value) & ~0ULL >> cut;
	struct pgs_line_state *state = &AT(m, states, slot);
	if (pgs_unlikely(unknown | state->unknown)) {
		__u64 bytes = 0xffULL >> cut / 8 << within;
		state->unknown = unknown ? state->unknown | bytes : state->unknown & ~bytes;
	}
	AT(m, marks, slot) |= MARK_WRITTEN;
}

/*
 * The usual miss, with no call but the host's: returning from a function is costly under the
 * kernel's mitigations. False if the access needs the slow path, which also reports failures.
 */
PGS_INLINE int fetch_quickly(struct pgs_machine *m, __u64 slot, __u64 address, __u64 cut)
{
	struct pgs_line_state *state = &AT(m, states, slot);
	if (pgs_unlikely((address & LINE_MASK) + 7 - cut / 8 > LINE_MASK || address >> 56 ||
			 address - m->devices_start < m->devices_size ||
			 ((state->tag & LINE_MASK) == m->stamp && AT(m, marks, slot))))
		return 0;
	*state = (struct pgs_line_state){ tag_of(m, address), 0 };
	AT(m, marks, slot) = 0;
	if (pgs_likely(!host_read(m, &AT(m, lines, slot), address & ~LINE_MASK)))
		return 1;
	AT(m, states, slot).tag = 0;
	return 0;
}

/* Notes the span of m->process's devices, outside which no read needs a search. */
PGS_INLINE void span_devices(struct pgs_machine *m)
{
	struct pgs_range_list devices = m->process.devices;
	m->devices_size = 0;
	if (!devices.count)
		return;
	const struct pgs_range *first = host_range(m, devices.first);
	const struct pgs_range *last = host_range(m, devices.first + devices.count - 1);
	m->devices_start = first && last ? first->start : 0;
	m->devices_size = first && last ? last->end - first->start : ~0ULL;
}

/* Forgets the last trace's lines: by a new stamp, and by clearing only when stamps run out. */
PGS_OUTLINE int forget_memory(struct pgs_machine *m)
{
	if (!m)
		return 0;
	m->spilled_count = 0;
	m->stamp = (m->stamp + 1) & LINE_MASK;
	if (m->stamp)
		return 0;
	m->stamp = 1;
	PGS_ROLLED
	for (int i = 0; i < PGS_LINES; i++)
		m->states[i].tag = 0;
	return 0;
}

/* The place of a line among the spilled ones; spilled_count if it is not there. */
PGS_OUTLINE int find_spilled(struct pgs_machine *m, __u64 tag)
{
	__u32 i = 0;
	PGS_ROLLED
	while (m && i < PGS_SPILLED_LINES && i < m->spilled_count && m->spilled[i].state.tag != tag)
		i++;
	return (int)i;
}

PGS_OUTLINE int spill(struct pgs_machine *m, __u64 slot)
{
	if (!m)
		return PGS_END_STORES_FULL;
	slot = bounded(slot, PGS_LINES - 1);
	__u32 place = (__u32)find_spilled(m, m->states[slot].tag);
	if (place >= PGS_SPILLED_LINES)
		return PGS_END_STORES_FULL;
	struct pgs_spilled_line *spilled = &m->spilled[bounded(place, PGS_SPILLED_LINES - 1)];
	spilled->state = m->states[slot];
	spilled->data = m->lines[slot];
	if (place == m->spilled_count)
		m->spilled_count++;
	return PGS_END_NONE;
}

/* Brings the line of an address into its slot. */
PGS_OUTLINE int fetch_line(struct pgs_machine *m, __u64 address)
{
	if (!m)
		return PGS_END_UNREADABLE;
	__u64 slot = slot_of(address), tag = tag_of(m, address);
	struct pgs_line_state *state = &m->states[slot];
	__u8 marks = (state->tag & LINE_MASK) == m->stamp ? m->marks[slot] : 0;
	if (marks & MARK_WRITTEN && spill(m, slot))
		return PGS_END_STORES_FULL;
	m->marks[slot] = marks ? MARK_CROWDED : 0;
	state->tag = tag;
	if (marks) {
		__u32 place = (__u32)find_spilled(m, tag);
		if (place < m->spilled_count) {
			place = (__u32)bounded(place, PGS_SPILLED_LINES - 1);
			state->unknown = m->spilled[place].state.unknown;
			m->lines[slot] = m->spilled[place].data;
			return PGS_END_NONE;
		}
	}
	struct pgs_range_list devices = m->process.devices;
	if (devices.count && find_range(m, devices.first, devices.count, address))
		return PGS_END_DEVICE;
	state->unknown = 0;
	return host_read(m, &m->lines[slot], address & ~LINE_MASK) ? PGS_END_UNREADABLE :
								     PGS_END_NONE;
}

/* Has both ends of an access at hand, and gives in *low_cut the part within the first line. */
PGS_INLINE int fetch_both_ends(struct pgs_machine *m, __u64 address, __u32 cut, __u32 *low_cut)
{
	__u64 last = address + 7 - cut / 8;
	int end = PGS_END_NONE;
	if (m->states[slot_of(address)].tag != tag_of(m, address))
		end = fetch_line(m, address);
	*low_cut = cut;
	if (end || !((address ^ last) & ~LINE_MASK))
		return end;
	*low_cut = (__u32)(address & 7) * 8;
	return m->states[slot_of(last)].tag == tag_of(m, last) ? PGS_END_NONE : fetch_line(m, last);
}

/* Leaves its result in m->loaded and m->loaded_unknown. */
PGS_OUTLINE int load_slowly(struct pgs_machine *m, __u64 address, __u32 cut)
{
	if (!m)
		return PGS_END_UNREADABLE;
	address &= ~m->tag_bits;
	__u32 low_cut;
	int end = fetch_both_ends(m, address, cut, &low_cut);
	if (end)
		return end;
	__u64 unknown, high_unknown = 0;
	__u64 value = read_at_hand(m, slot_of(address), address, low_cut, &unknown);
	if (low_cut != cut) {
		__u64 next = (address | LINE_MASK) + 1;
		__u64 high =
			read_at_hand(m, slot_of(next), next, cut + 64 - low_cut, &high_unknown);
		value = cut_to(value, low_cut) | high << (64 - low_cut);
	}
	m->loaded = value;
	m->loaded_unknown = (__u32)(unknown | high_unknown);
	return PGS_END_NONE;
}

PGS_OUTLINE int store_slowly(struct pgs_machine *m, __u64 address, __u32 cut, __u64 value,
			     __u64 unknown)
{
	if (!m)
		return PGS_END_UNREADABLE;
	address &= ~m->tag_bits;
	__u32 low_cut;
	int end = fetch_both_ends(m, address, cut, &low_cut);
	if (end)
		return end;
	write_at_hand(m, slot_of(address), address, low_cut, value, unknown);
	if (low_cut != cut) {
		__u64 next = (address | LINE_MASK) + 1;
		write_at_hand(m, slot_of(next), next, cut + 64 - low_cut, value >> (64 - low_cut),
			      unknown);
	}
	return PGS_END_NONE;
}
