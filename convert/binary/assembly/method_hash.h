/* The runtime's hash of a method's name, which with the hash of its code keys a text profile. */
#pragma once

#include "base/util.h"

/*
 * Takes a title such as "Demo.Holder`1+Item[System.__Canon].Sign" or
 * "Demo.Util.Pick[System.Int32]". Without `own_name`, that is taken to hold no dot, except to begin
 * with. False if the title cannot be parsed.
 */
bool pgs_dotnet_method_hash(const char *title, const char *own_name, uint32_t *out);

/* The length of such a name without the method's own type arguments. */
size_t pgs_dotnet_uninstantiated_length(const char *name);
