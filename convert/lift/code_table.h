/*
 * The micro-ops of all lifted code, and their index. The memory is the caller's, and may be shared
 * with a running BPF program: what is published keeps its meaning until the table is cleared.
 */
#pragma once

#include "bpf/abi/tables.h"
#include "lift/generated.h"

#define PGS_MAX_PAGES (1U << (PGS_PC_BITS - PGS_PAGE_BITS))
#define PGS_MAX_OBJECTS (1U << PGS_OBJECT_BITS)
#define PGS_MAX_OBJECT_BYTES (1U << PGS_OFFSET_BITS)

struct pgs_code_table {
	struct pgs_uop_page *pages;
	struct pgs_index_part *index; /* one for each page */
	uint32_t page_count;
	/* The pages that have memory: all, unless the owner says less and gives grow(). */
	uint32_t ready_pages;
	uint32_t (*grow)(void *owner); /* gives how many are ready then */
	void *owner;
	uint32_t used; /* micro-ops */
	uint64_t instructions; /* lifted since the start, across clearings */
	uint64_t thread_pointer_moves; /* those of them that set the thread pointer */
	struct pgs_batch *batch;
};

/* A stretch of one code object's bytes. */
struct pgs_code_span {
	pgs_lifter *lifter;
	uint32_t object; /* from 1, below PGS_MAX_OBJECTS */
	uint32_t first_offset; /* of bytes[0] */
	const uint8_t *bytes;
	size_t size;
	/* With this, a branch to a thunk is lifted as what it stands for. It gives the bytes read.
	 */
	size_t (*read)(const void *file, uint32_t offset, uint8_t *bytes, size_t size);
	/* With this, traces report the sizes that go through such a slot; see elf/imports.h. */
	bool (*takes_size)(const void *file, uint64_t slot_offset);
	const void *file;
	enum pgs_arch arch; /* needed only with those two */
	bool continues; /* the code goes on, so the last bytes may be part of an instruction */
	bool is_checked; /* it is whole lines, whose checksums traces compare with memory */
	bool may_change; /* each instruction gets guards, and is lifted again where it differs */
	bool is_managed; /* in a .NET process, so calls and class checks report receivers */
};

/* `index` must be zeroed. */
MUST_CHECK struct pgs_err *pgs_code_table_init(struct pgs_code_table *table,
					       struct pgs_uop_page *pages,
					       struct pgs_index_part *index, uint32_t page_count);
void pgs_code_table_fini(struct pgs_code_table *table);
/* Forgets all code. A trace that ran meanwhile must be thrown away. */
void pgs_code_table_clear(struct pgs_code_table *table);

/*
 * Lifts about `instructions` instructions: the one at `offset`, what it can reach, and then their
 * neighbours. No function bounds are needed: even where the bytes are not code, the micro-ops are
 * right for a thread that runs them. Guarded code is large, so it gets no neighbours. False if the
 * table is full.
 */
bool pgs_code_table_lift(struct pgs_code_table *table, const struct pgs_code_span *code,
			 uint32_t offset, uint32_t instructions);
/*
 * Lifts the lines from `start` to `end` that were not swept before, in the order of their
 * addresses. That is much quicker and denser. What the code has before `start` serves to find where
 * instructions begin; a wrong guess only costs a miss. False if the table is full.
 */
bool pgs_code_table_sweep(struct pgs_code_table *table, const struct pgs_code_span *code,
			  uint32_t start, uint32_t end);

static inline bool pgs_code_table_lift_all(struct pgs_code_table *table,
					   const struct pgs_code_span *code)
{
	return pgs_code_table_sweep(table, code, code->first_offset,
				    code->first_offset + (uint32_t)code->size);
}

/* Whether the line of an offset was swept. */
bool pgs_code_table_has_swept(const struct pgs_code_table *table, uint32_t object, uint32_t offset);
/* Whether a checked line was lifted from these PGS_LINE_BYTES bytes. */
bool pgs_code_table_has_line(const struct pgs_code_table *table, struct pgs_code_place place,
			     const uint8_t *line);
/* Spares later traces a lookup on a branch that one has taken, in code that cannot change. */
void pgs_code_table_link(struct pgs_code_table *table, uint32_t from_pc, uint32_t to_pc);

/*
 * Has these micro-ops stand in for an instruction, for whoever looks it up from now on. They must
 * not run past their end, and a PGS_OP_INDIRECT among them has no offset. Does nothing if the table
 * is full.
 */
void pgs_code_table_replace(struct pgs_code_table *table, struct pgs_code_place place,
			    const struct pgs_lifted *stand_in);
/*
 * Puts micro-ops before a lifted instruction, as part of it, for whoever looks it up from now on.
 * Does nothing if the table is full.
 */
void pgs_code_table_prefix(struct pgs_code_table *table, struct pgs_code_place place,
			   const struct pgs_lifted *prefix);

/* The pc of an instruction's first micro-op, or 0 if it is not lifted. */
uint32_t pgs_code_table_find(const struct pgs_code_table *table, uint32_t object, uint32_t offset);

/* The instructions of a straight run, with those at both of its ends. */
uint32_t pgs_code_table_count(const struct pgs_code_table *table, uint32_t pc, uint32_t last_pc);

static inline struct pgs_uop *pgs_code_table_uop(const struct pgs_code_table *table, uint32_t pc)
{
	return &table->pages[pc >> PGS_PAGE_BITS].uops[pc % PGS_PAGE_UOPS];
}

static inline struct pgs_code_place pgs_code_table_place(const struct pgs_code_table *table,
							 uint64_t pc)
{
	const struct pgs_uop_page *page = &table->pages[pc >> PGS_PAGE_BITS];
	return (struct pgs_code_place){ page->objects[pc % PGS_PAGE_UOPS / PGS_ROW_UOPS],
					page->offsets[pc % PGS_PAGE_UOPS] };
}

/* NULL for an architecture without a lifter. */
pgs_lifter *pgs_lifter_for(enum pgs_arch arch);
