/* Runs a script's main() in Duktape: script FILE [train|eval] */
#include <duktape.h>

#include <stdio.h>

int main(int argc, char **argv)
{
	static char source[1 << 16];
	FILE *file = argc == 3 ? fopen(argv[1], "r") : NULL;
	if (!file)
		return 2;
	size_t size = fread(source, 1, sizeof(source), file);
	fclose(file);
	duk_context *engine = duk_create_heap_default();
	duk_eval_lstring_noresult(engine, source, size);
	duk_get_global_string(engine, "main");
	duk_push_string(engine, argv[2]);
	duk_call(engine, 1);
	puts(duk_to_string(engine, -1));
	duk_destroy_heap(engine);
	return 0;
}
