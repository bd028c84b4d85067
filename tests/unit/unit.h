/* cmocka, and assertions on the library's errors. Tests run in the project's root. */
#pragma once

#include "base/err.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* A test function, whose state goes unused. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Stands for main() where a file's tests cannot be built. */
#define SKIP_ALL(why)                                \
	int main(void)                               \
	{                                            \
		print_message("skipped: %s\n", why); \
		return 0;                            \
	}

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
/* The call must fail with a message that holds `part`. */
#define assert_fails(call, part) check_fails(call, part, __FILE__, __LINE__)

/* Like cmocka's, but the static analyser sees that the test ends there. */
#define require(condition)                                         \
	do {                                                       \
		if (!(condition))                                  \
			fail_here(#condition, __FILE__, __LINE__); \
	} while (0)

static inline _Noreturn void fail_here(const char *why, const char *file, int line)
{
	print_error("%s\n", why);
	_fail(file, line);
	abort();
}

static inline void check_ok(struct pgs_err *err, const char *file, int line)
{
	if (err)
		fail_here(pgs_err_message(err), file, line);
}

static inline void check_fails(struct pgs_err *err, const char *part, const char *file, int line)
{
	if (!err || !strstr(pgs_err_message(err), part))
		fail_here(err ? pgs_err_message(err) : "it did not fail", file, line);
	pgs_err_free(err);
}

/* splitmix64, for seeded property tests. */
static inline uint64_t next_random(uint64_t *seed)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15ULL;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}
