/* JSON documents of other tools. */
#pragma once

#include "formats/format.h"

#include <json-c/json.h>

/* Whether the head begins an object, and holds one of the texts, which end with NULL. */
bool pgs_json_mentions(struct pgs_cursor head, const char *const texts[]);

/* Gives each document of a stream to `read`, and names the line in an error. */
MUST_CHECK struct pgs_err *pgs_json_documents(struct pgs_input *in,
					      struct pgs_err *(*read)(void *reader,
								      json_object *document),
					      void *reader);

/* Unlike json-c's own, these take a value of any type, or NULL. */
size_t pgs_json_length(json_object *array);
json_object *pgs_json_item(json_object *array, size_t index);
json_object *pgs_json_member(json_object *object, const char *key);
/* NULL unless the member is a string. */
const char *pgs_json_text(json_object *object, const char *key);
/* False unless the value is a whole number. A negative count, which races cause, reads as 0. */
bool pgs_json_u64(json_object *value, uint64_t *out);
MUST_CHECK struct pgs_err *pgs_json_number(json_object *object, const char *key, uint64_t *out);
