#include "base/text.h"

#include <string.h>

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a') + 10 : 16;
}

bool pgs_scan_u64(const char **text, unsigned base, uint64_t *out)
{
	const char *p = *text;
	uint64_t value = 0;
	for (; digit_value(*p) < base; p++) {
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit_value(*p), &value))
			return false;
	}
	if (p == *text)
		return false;
	*text = p;
	*out = value;
	return true;
}

bool pgs_parse_u64(const char *text, unsigned base, uint64_t *out)
{
	return pgs_scan_u64(&text, base, out) && !*text;
}

bool pgs_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pgs_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *pgs_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* The length of the harmless UTF-8 character at p, or 0. */
static size_t printable_length(const uint8_t *p)
{
	if (*p < 0x80)
		return *p >= 0x20 && *p != 0x7f;
	if (*p < 0xc2 || *p > 0xf4)
		return 0;
	size_t length = *p < 0xe0 ? 2 : *p < 0xf0 ? 3 : 4;
	uint32_t c = *p & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (p[i] & 0x3fU);
	}
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	bool valid = c >= least[length] && c <= 0x10ffff && (c < 0xd800 || c > 0xdfff);
	bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	return valid && !reorders ? length : 0;
}

void pgs_put_printable(struct pgs_buf *buf, const char *text)
{
	for (const uint8_t *p = (const uint8_t *)text; *p;) {
		size_t length = printable_length(p);
		if (length)
			pgs_put(buf, p, length);
		else
			pgs_putf(buf, "\\x%02x", *p);
		p += length ? length : 1;
	}
}

void pgs_put_shell_word(struct pgs_buf *buf, const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+./:,=@%";
	if (*text && !text[strspn(text, plain)]) {
		pgs_put_text(buf, text);
		return;
	}
	AUTO(pgs_buf_fini) struct pgs_buf printable = { 0 };
	pgs_put_printable(&printable, text);
	buf->failed |= printable.failed;
	pgs_put_text(buf, "'");
	for (const char *p = pgs_buf_text(&printable); *p; p++) {
		if (*p == '\'')
			pgs_put_text(buf, "'\\''");
		else
			pgs_put(buf, p, 1);
	}
	pgs_put_text(buf, "'");
}
