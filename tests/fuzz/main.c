/*
 * libFuzzer's entry points. Usage: fuzzer --list, or fuzzer --target=NAME [libFuzzer's arguments],
 * in the folder that seeds.py filled.
 */
#include "fuzz/fuzz.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int confined_open(const char *path, int flags, mode_t mode) __asm__("__wrap_open");

static const char *target = "";
static bool confined;

/* Inputs name binaries and sources. A path that the fuzzer made up must not reach a real file. */
int confined_open(const char *path, int flags, mode_t mode)
{
	bool is_ours = (pgs_starts_with(path, "programs/") && !strstr(path, "..")) ||
		       pgs_starts_with(path, "/proc/self/fd/");
	if (!confined || is_ours)
		return openat(AT_FDCWD, path, flags, mode);
	errno = ENOENT;
	return -1;
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	const char *option = *argc > 1 ? (*argv)[1] : "";
	if (!pgs_starts_with(option, TARGET_OPTION)) {
		for (size_t i = 0; fuzz_target_name(i); i++)
			puts(fuzz_target_name(i));
		exit(strcmp(option, "--list") == 0 ? 0 : 2);
	}
	target = option + strlen(TARGET_OPTION);
	unsetenv("DEBUGINFOD_URLS");
	fuzz_use_programs("programs/step", "programs/Corners.dll");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	confined = true;
	fuzz_require(fuzz_run(target, data, size), "the target exists; see --list");
	confined = false;
	return 0;
}
