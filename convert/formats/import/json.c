#include "formats/import/json.h"

#include "formats/import/text.h"

#include <inttypes.h>

#define CHUNK_BYTES ((size_t)64 << 10)

bool pgs_json_mentions(struct pgs_cursor head, const char *const texts[])
{
	AUTO_FREE char *copy = pgs_import_head(head);
	for (; copy && *copy == '{' && *texts; texts++) {
		if (strstr(copy, *texts))
			return true;
	}
	return false;
}

static void tokener_freep(json_tokener **tokener)
{
	if (*tokener)
		json_tokener_free(*tokener);
}

struct stream {
	uint64_t line;
	size_t document_bytes; /* 0 between documents */
};

/* *out stays NULL until a document is whole. */
static struct pgs_err *parse_chunk(struct pgs_input *in, json_tokener *tokener,
				   struct pgs_cursor chunk, struct stream *stream,
				   json_object **out)
{
	*out = json_tokener_parse_ex(tokener, (const char *)chunk.data,
				     (int)PGS_MIN(chunk.size, CHUNK_BYTES));
	enum json_tokener_error error = json_tokener_get_error(tokener);
	size_t used = json_tokener_get_parse_end(tokener);
	for (size_t i = 0; i < used; i++) {
		stream->line += chunk.data[i] == '\n';
		stream->document_bytes += stream->document_bytes || chunk.data[i] > ' ';
	}
	pgs_input_consume(in, used);
	if (*out) {
		stream->document_bytes = 0;
		return NULL;
	}
	if (error != json_tokener_continue || !used)
		return pgs_errf(PGS_EFORMAT, "not valid JSON at byte %" PRIu64 ": %s",
				pgs_input_offset(in), json_tokener_error_desc(error));
	if (stream->document_bytes > PGS_INPUT_MAX_BYTES)
		return pgs_errf(PGS_ELIMIT, "a JSON document is longer than %zu MiB",
				PGS_INPUT_MAX_BYTES >> 20);
	return NULL;
}

struct pgs_err *pgs_json_documents(struct pgs_input *in,
				   struct pgs_err *(*read)(void *reader, json_object *document),
				   void *reader)
{
	AUTO(tokener_freep) json_tokener *tokener = json_tokener_new();
	TRY_ALLOC(tokener);
	struct stream stream = { .line = 1 };
	struct pgs_err *err = NULL;
	while (!err) {
		struct pgs_cursor chunk;
		json_object *document = NULL;
		TRY(pgs_input_peek(in, 1, &chunk));
		if (!chunk.size && !stream.document_bytes)
			return NULL;
		err = chunk.size ? parse_chunk(in, tokener, chunk, &stream, &document) :
				   pgs_errf(PGS_EFORMAT, "the file is cut short");
		if (document)
			err = read(reader, document);
		json_object_put(document);
	}
	return pgs_wrapf(err, "line %" PRIu64, stream.line);
}

size_t pgs_json_length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *pgs_json_item(json_object *array, size_t index)
{
	return index < pgs_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

json_object *pgs_json_member(json_object *object, const char *key)
{
	json_object *member;
	return json_object_object_get_ex(object, key, &member) ? member : NULL;
}

const char *pgs_json_text(json_object *object, const char *key)
{
	json_object *member = pgs_json_member(object, key);
	return json_object_is_type(member, json_type_string) ? json_object_get_string(member) :
							       NULL;
}

bool pgs_json_u64(json_object *value, uint64_t *out)
{
	*out = json_object_get_uint64(value);
	return json_object_is_type(value, json_type_int);
}

struct pgs_err *pgs_json_number(json_object *object, const char *key, uint64_t *out)
{
	if (pgs_json_u64(pgs_json_member(object, key), out))
		return NULL;
	return pgs_errf(PGS_EFORMAT, "expected a whole number as \"%s\"", key);
}
