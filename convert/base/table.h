/*
 * A hash table of fixed-size entries, kept dense and in order of insertion. An entry begins with
 * its key, which is compared as bytes: it must have no padding, and strings in it must be
 * interned. Adding or removing an entry may move the others.
 */
#pragma once

#include "base/util.h"

struct pgs_table {
	void *entries;
	uint32_t *slots; /* 1 + index of an entry, or 0; absent while a linear search is as quick */
	size_t n, cap;
	uint32_t slot_mask;
	uint16_t key_size, entry_size;
};

/* An empty table of `type`, whose key is all that precedes the member `first_value`. */
#define PGS_TABLE(type, first_value) \
	((struct pgs_table){ .key_size = offsetof(type, first_value), .entry_size = sizeof(type) })

#define pgs_table_each(type, entry, table)   \
	for (type *entry = (table)->entries; \
	     entry && entry < (type *)(table)->entries + (table)->n; entry++)

void *pgs_table_find(const struct pgs_table *table, const void *key);
/* Finds the entry, or adds one that is zero after its key. NULL when memory runs out. */
void *pgs_table_put(struct pgs_table *table, const void *key);
/* The last entry takes the place of the removed one. */
void pgs_table_remove(struct pgs_table *table, void *entry);
void pgs_table_sort(struct pgs_table *table, int (*compare)(const void *, const void *));
/* Frees the memory and leaves an empty table of the same type. */
void pgs_table_fini(struct pgs_table *table);

uint64_t pgs_hash(const void *data, size_t size);
