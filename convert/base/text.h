/* Numbers and names in text. */
#pragma once

#include "base/buf.h"

/*
 * Reads digits in base 10 or 16 at *text, and moves past them. False if there are none, or if the
 * value does not fit. No sign, space or prefix is taken, and the locale plays no part.
 */
bool pgs_scan_u64(const char **text, unsigned base, uint64_t *out);
/* The same for a whole string. */
bool pgs_parse_u64(const char *text, unsigned base, uint64_t *out);

bool pgs_starts_with(const char *text, const char *prefix);
bool pgs_ends_with(const char *text, const char *suffix);
const char *pgs_basename(const char *path);

/*
 * Appends untrusted text as valid UTF-8 that cannot drive a terminal: bytes of control and
 * direction-changing characters, and invalid ones, become \xNN.
 */
void pgs_put_printable(struct pgs_buf *buf, const char *text);
/* Appends text as one printable word of a shell command. */
void pgs_put_shell_word(struct pgs_buf *buf, const char *text);
