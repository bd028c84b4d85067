#include "base/source.h"

#include "base/expansion.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define MAGIC_BYTES 4

enum coding { PLAIN, GZIP, ZSTD, UTF8, UTF16 };

/* One stage of decoding. It reads the stage below it, or else the descriptor. */
struct pgs_source {
	struct pgs_source *below;
	int fd;
	enum coding coding;
	bool ended, inside_frame;
	union {
		z_stream gzip;
		ZSTD_DStream *zstd;
		iconv_t utf16;
	};
	uint64_t bytes_in, bytes_out;
	size_t start, end;
	uint8_t held[16 << 10];
};

static struct pgs_err *read_below(struct pgs_source *s, uint8_t *data, size_t size, size_t *got)
{
	if (s->below)
		return pgs_source_read(s->below, data, size, got);
	ssize_t n = TEMP_FAILURE_RETRY(read(s->fd, data, size));
	*got = n < 0 ? 0 : (size_t)n;
	return n < 0 ? pgs_err_errno("cannot read") : NULL;
}

/* Holds at least MAGIC_BYTES, which is also the longest UTF-16 character, unless input ends. */
static struct pgs_err *top_up(struct pgs_source *s)
{
	while (!s->ended && s->end - s->start < MAGIC_BYTES) {
		memmove(s->held, s->held + s->start, s->end - s->start);
		s->end -= s->start;
		s->start = 0;
		size_t got;
		TRY(read_below(s, s->held + s->end, sizeof(s->held) - s->end, &got));
		s->end += got;
		s->bytes_in += got;
		s->ended = !got;
	}
	return NULL;
}

enum mark { NO_MARK, MARK_GZIP, MARK_ZSTD, MARK_OTHER_PACKER, MARK_UTF8, MARK_UTF16 };

static enum mark mark_of(const void *head, size_t size)
{
	static const struct {
		const char *bytes;
		enum mark mark;
	} marks[] = { { "\x1f\x8b\x08", MARK_GZIP },	   { "\x28\xb5\x2f\xfd", MARK_ZSTD },
		      { "\xfd\x37zX", MARK_OTHER_PACKER }, { "BZh9", MARK_OTHER_PACKER },
		      { "\xef\xbb\xbf", MARK_UTF8 },	   { "\xff\xfe", MARK_UTF16 },
		      { "\xfe\xff", MARK_UTF16 } };
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		size_t length = strlen(marks[i].bytes);
		if (size >= length && memcmp(head, marks[i].bytes, length) == 0)
			return marks[i].mark;
	}
	return NO_MARK;
}

bool pgs_source_has_mark(const char *text)
{
	return mark_of(text, strnlen(text, MAGIC_BYTES)) != NO_MARK;
}

static struct pgs_err *choose_compression(struct pgs_source *s)
{
	enum mark mark = mark_of(s->held, s->end);
	if (mark == MARK_GZIP) {
		TRY_ALLOC(inflateInit2(&s->gzip, MAX_WBITS + 16) == Z_OK);
		s->coding = GZIP;
	} else if (mark == MARK_ZSTD) {
		s->zstd = ZSTD_createDStream();
		TRY_ALLOC(s->zstd);
		s->coding = ZSTD;
	} else if (mark == MARK_OTHER_PACKER) {
		return pgs_hintf(
			pgs_errf(PGS_EUNSUPPORTED, "compressed with xz or bzip2"),
			"unpack it into a pipe and read -; gzip and zstd are read directly");
	}
	return NULL;
}

static struct pgs_err *choose_encoding(struct pgs_source *s)
{
	enum mark mark = mark_of(s->held, s->end);
	if (mark == MARK_UTF8) {
		s->start = 3;
		s->coding = UTF8;
	} else if (mark == MARK_UTF16) {
		s->utf16 = iconv_open("UTF-8", "UTF-16");
		if ((intptr_t)s->utf16 == -1)
			return pgs_err_errno("cannot decode UTF-16");
		s->coding = UTF16;
	}
	return NULL;
}

/* Takes over below. */
static struct pgs_err *new_stage(int fd, struct pgs_source *below, struct pgs_source **out)
{
	AUTO(pgs_source_freep) struct pgs_source *s = calloc(1, sizeof(*s));
	if (!s) {
		pgs_source_free(below);
		return pgs_err_nomem();
	}
	s->fd = fd;
	s->below = below;
	TRY(top_up(s));
	if (!below)
		TRY(choose_compression(s));
	if (s->coding != PLAIN)
		return new_stage(fd, TAKE(s), out);
	TRY(choose_encoding(s));
	*out = TAKE(s);
	return NULL;
}

struct pgs_err *pgs_source_new(int fd, struct pgs_source **out)
{
	return new_stage(fd, NULL, out);
}

void pgs_source_free(struct pgs_source *source)
{
	if (!source)
		return;
	if (source->coding == GZIP)
		inflateEnd(&source->gzip);
	else if (source->coding == ZSTD)
		ZSTD_freeDStream(source->zstd);
	else if (source->coding == UTF16)
		iconv_close(source->utf16);
	pgs_source_free(source->below);
	free(source);
}

bool pgs_source_is_plain(const struct pgs_source *source)
{
	return source->coding == PLAIN && !source->below;
}

static bool step_gzip(struct pgs_source *s, uint8_t *data, size_t size, size_t *got)
{
	s->gzip.next_in = s->held + s->start;
	s->gzip.avail_in = (uInt)(s->end - s->start);
	s->gzip.next_out = data;
	s->gzip.avail_out = (uInt)size;
	int status = inflate(&s->gzip, Z_NO_FLUSH);
	s->start = s->end - s->gzip.avail_in;
	*got = size - s->gzip.avail_out;
	s->inside_frame = status != Z_STREAM_END;
	return status == Z_STREAM_END ? inflateReset(&s->gzip) == Z_OK : status == Z_OK;
}

static bool step_zstd(struct pgs_source *s, void *data, size_t size, size_t *got)
{
	ZSTD_inBuffer from = { s->held, s->end, s->start };
	ZSTD_outBuffer to = { data, size, 0 };
	size_t status = ZSTD_decompressStream(s->zstd, &to, &from);
	bool progressed = to.pos || from.pos != s->start;
	s->start = from.pos;
	*got = to.pos;
	s->inside_frame = status != 0;
	return !ZSTD_isError(status) && progressed;
}

static bool step_utf16(struct pgs_source *s, void *data, size_t size, size_t *got)
{
	char *from = (char *)s->held + s->start, *to = data;
	size_t from_left = s->end - s->start, to_left = size;
	iconv(s->utf16, &from, &from_left, &to, &to_left);
	bool progressed = from_left != s->end - s->start;
	s->start = s->end - from_left;
	*got = size - to_left;
	return progressed;
}

static struct pgs_err *decode(struct pgs_source *s, uint8_t *data, size_t size, size_t *got)
{
	for (*got = 0; !*got;) {
		TRY(top_up(s));
		if (s->start == s->end && !s->inside_frame)
			break;
		bool ok = s->coding == GZIP ? step_gzip(s, data, size, got) :
			  s->coding == ZSTD ? step_zstd(s, data, size, got) :
					      step_utf16(s, data, size, got);
		if (!ok)
			return pgs_hintf(
				pgs_errf(PGS_EFORMAT, "the %s is cut short or damaged",
					 s->coding == UTF16 ? "UTF-16 text" : "compressed data"),
				"copy the file again from where it was made");
	}
	s->bytes_out += *got;
	return pgs_hintf(pgs_check_expansion(s->bytes_in, s->bytes_out),
			 "if you trust the file, unpack it into a pipe and read -");
}

struct pgs_err *pgs_source_read(struct pgs_source *source, uint8_t *data, size_t size, size_t *got)
{
	if (source->coding != PLAIN && source->coding != UTF8)
		return decode(source, data, size, got);
	if (source->start == source->end && !source->ended)
		return read_below(source, data, size, got);
	*got = PGS_MIN(size, source->end - source->start);
	memcpy(data, source->held + source->start, *got);
	source->start += *got;
	return NULL;
}
