/* Small macros and arithmetic that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define AUTO(fn) __attribute__((cleanup(fn)))
#define AUTO_FREE AUTO(pgs_freep)

/* Yields a pointer and clears it, so that its cleanup does nothing. */
#define TAKE(p)                             \
	({                                  \
		__typeof__(p) taken_ = (p); \
		(p) = NULL;                 \
		taken_;                     \
	})

/* Defines FREE##p, for AUTO(). */
#define DEFINE_CLEANUP(type, free_fn)                \
	static inline void free_fn##p(type **holder) \
	{                                            \
		free_fn(*holder);                    \
	}

#define PGS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PGS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PGS_CMP(a, b) (((a) > (b)) - ((a) < (b)))

static inline void pgs_freep(void *holder)
{
	free(*(void **)holder);
}

static inline uint64_t pgs_sat_add(uint64_t a, uint64_t b)
{
	uint64_t sum;
	return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t pgs_sat_mul(uint64_t a, uint64_t b)
{
	uint64_t product;
	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* value * num / den, rounded to nearest and saturating. den must not be 0. */
static inline uint64_t pgs_scale(uint64_t value, uint64_t num, uint64_t den)
{
	unsigned __int128 scaled = ((unsigned __int128)value * num + den / 2) / den;
	return scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled;
}

static inline double pgs_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
