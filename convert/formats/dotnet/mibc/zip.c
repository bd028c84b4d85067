#include "formats/dotnet/mibc/zip.h"

#include <zlib.h>

enum { LOCAL = 0x04034b50, CENTRAL = 0x02014b50, END = 0x06054b50 };
enum { VERSION = 20, UTF8_NAME = 0x800, STORED = 0, DEFLATED = 8, FIRST_OF_1980 = 0x21 };
enum { MAX_CONTENT_BYTES = 256 << 20, END_BYTES = 22 };

static struct pgs_err *too_large(void)
{
	return pgs_errf(PGS_ELIMIT, "the archive's file is larger than the limit of %d MiB",
			MAX_CONTENT_BYTES >> 20);
}

/* The fields that the local and the central header share. */
static void put_description(const char *name, const struct pgs_buf *content, size_t packed_size,
			    struct pgs_buf *out)
{
	const uint16_t fixed[] = { VERSION, UTF8_NAME, DEFLATED, 0, FIRST_OF_1980 };
	pgs_put(out, fixed, sizeof(fixed));
	pgs_put_le(out, crc32_z(0, content->data, content->size), 4);
	pgs_put_le(out, packed_size, 4);
	pgs_put_le(out, content->size, 4);
	pgs_put_le(out, strlen(name), 4); /* and no extra field */
}

struct pgs_err *pgs_zip_one(const char *name, const struct pgs_buf *content, struct pgs_buf *out)
{
	if (content->size > MAX_CONTENT_BYTES)
		return too_large();
	uLongf size = compressBound(content->size);
	AUTO_FREE uint8_t *packed = malloc(size);
	TRY_ALLOC(packed && compress(packed, &size, content->data, content->size) == Z_OK);
	size -= 6; /* zip has neither zlib's two bytes before the data, nor its four after */
	pgs_put_le(out, LOCAL, 4);
	put_description(name, content, size, out);
	pgs_put_text(out, name);
	pgs_put(out, packed + 2, size);

	size_t directory = out->size;
	pgs_put_le(out, CENTRAL, 4);
	pgs_put_le(out, VERSION, 2);
	put_description(name, content, size, out);
	pgs_put(out, (const uint8_t[14]){ 0 }, 14); /* comment, disk, attributes, offset */
	pgs_put_text(out, name);
	size_t directory_size = out->size - directory;
	pgs_put_le(out, END, 8);
	pgs_put_le(out, 0x10001, 4); /* one file here, and one in all */
	pgs_put_le(out, directory_size, 4);
	pgs_put_le(out, directory, 6); /* and no comment */
	return NULL;
}

bool pgs_zip_begins_with(struct pgs_cursor head, const char *suffix)
{
	bool is_zip = pgs_le32(&head) == LOCAL;
	pgs_take(&head, 22);
	size_t length = pgs_le32(&head) & 0xffff, tail = strlen(suffix);
	const uint8_t *name = pgs_take(&head, length);
	return is_zip && name && length >= tail && memcmp(name + length - tail, suffix, tail) == 0;
}

static struct pgs_cursor at(struct pgs_cursor archive, uint64_t offset)
{
	pgs_take(&archive, offset);
	return archive;
}

/* The local header may leave the sizes out, so they come from the directory. */
static struct pgs_cursor find_directory(struct pgs_cursor archive)
{
	for (size_t back = END_BYTES; back <= PGS_MIN(archive.size, END_BYTES + UINT16_MAX);
	     back++) {
		struct pgs_cursor end = at(archive, archive.size - back);
		if (pgs_le32(&end) == END && pgs_take(&end, 12))
			return at(archive, pgs_le32(&end));
	}
	return (struct pgs_cursor){ .off = archive.size, .size = archive.size, .overrun = true };
}

static bool inflate_all(struct pgs_cursor packed, uint32_t size, struct pgs_buf *out)
{
	z_stream stream = { .next_in = (Bytef *)packed.data, .avail_in = (uInt)packed.size };
	int status = inflateInit2(&stream, -MAX_WBITS);
	while (status == Z_OK && out->size <= size && !out->failed) {
		uint8_t piece[16 << 10];
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		status = inflate(&stream, Z_NO_FLUSH);
		pgs_put(out, piece, sizeof(piece) - stream.avail_out);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

struct pgs_err *pgs_unzip_first(struct pgs_cursor archive, struct pgs_buf *out)
{
	struct pgs_cursor entry = find_directory(archive);
	entry.overrun |= pgs_le32(&entry) != CENTRAL;
	pgs_take(&entry, 6);
	uint16_t method = pgs_le16(&entry);
	pgs_le32(&entry); /* the date */
	uint32_t checksum = pgs_le32(&entry), packed_size = pgs_le32(&entry),
		 size = pgs_le32(&entry);
	pgs_take(&entry, 14);
	struct pgs_cursor local = at(archive, pgs_le32(&entry) + 26ULL);
	TRY(pgs_cursor_check(&entry, "the zip directory"));
	if (size > MAX_CONTENT_BYTES)
		return too_large();
	uint32_t lengths = pgs_le32(&local);
	pgs_take(&local, (lengths & 0xffff) + (lengths >> 16));
	struct pgs_cursor packed = pgs_subcursor(&local, packed_size);
	TRY(pgs_cursor_check(&local, "the zip archive"));
	if (method == STORED)
		pgs_put(out, packed.data, packed.size);
	bool whole = method == STORED || (method == DEFLATED && inflate_all(packed, size, out));
	TRY(pgs_buf_check(out));
	if (!whole || out->size != size || crc32_z(0, out->data, out->size) != checksum)
		return pgs_errf(PGS_EFORMAT, "the file in the zip archive is damaged");
	return NULL;
}
