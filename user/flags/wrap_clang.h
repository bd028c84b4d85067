/*
 * clang's -fprofile-use wants counters that fit one compile of one unit. So a plugin hands each
 * compile to pgoscope, which has the compiler show its flow graphs in a first pass, puts the
 * profile's counts on them, and then lets it compile. What cannot take them keeps the samples.
 */
#pragma once

#define WRAP_CLANG_COMMAND "wrap-clang"
/* Before each argument of the plugin: the path of pgoscope, and then words for the second pass. */
#define WRAP_CLANG_ARGUMENT "-plugin-arg-pgoscope"

struct pgs_context;

/* Runs a command of clang -cc1, and gives its status as from waitpid(). */
struct pgs_err *wrap_clang(const struct pgs_context *ctx, char **argv, int *status);
