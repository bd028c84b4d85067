/* Replays fixtures/fuzz/TARGET/NAME, the inputs that once found a fault. A relapse aborts. */
#include "unit/unit.h"

#include "base/text.h"
#include "fuzz/fuzz.h"

#include <glob.h>
#include <libgen.h>

TEST(inputs_that_found_a_fault_find_none)
{
	glob_t files;
	require(glob("fixtures/fuzz/*/*", 0, NULL, &files) == 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *path = files.gl_pathv[i];
		print_message("%s\n", path);
		AUTO(pgs_input_freep) struct pgs_input *in = NULL;
		struct pgs_cursor bytes;
		assert_ok(pgs_input_open(path, &in));
		assert_ok(pgs_input_rest(in, &bytes));
		assert_true(fuzz_run(pgs_basename(dirname(path)), bytes.data, bytes.size));
	}
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(inputs_that_found_a_fault_find_none) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
