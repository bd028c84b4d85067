#include "unit/unit.h"

#include "collect/pace.h"

#define LONGEST 8192

/* The length that is chosen in the end, for a program with a barrier every so many micro-ops. */
static uint32_t settled_length(struct pace *pace, uint64_t distance)
{
	const uint64_t uops = 200000;
	uint32_t length = 0;
	for (int i = 0; i < 100; i++)
		length = pace_choose_length(pace, uops, uops / distance);
	return length;
}

TEST(traces_follow_the_distance_between_barriers_up_and_down)
{
	struct pace pace = { 0 };
	assert_int_equal(settled_length(&pace, 1000000), LONGEST);
	assert_in_range(settled_length(&pace, 25000), 2900, 3200);
	assert_int_equal(settled_length(&pace, 500), 1024);
	assert_int_equal(settled_length(&pace, 1000000), LONGEST);
}

TEST(a_few_traces_change_little)
{
	struct pace pace = { 0 };
	assert_in_range(pace_choose_length(&pace, 10000, 0), 2048, 2500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traces_follow_the_distance_between_barriers_up_and_down),
		cmocka_unit_test(a_few_traces_change_little),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
