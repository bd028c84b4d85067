#include "report/page.h"

#include "base/buf.h"
#include "base/output.h"

#include <string.h>

#ifndef REPORT_PAGE
#define REPORT_PAGE "build/gen/report.html"
#endif
#define DATA_MARK "@DATA@"

__asm__(".pushsection .rodata\n"
	".globl report_page\n"
	".hidden report_page\n"
	"report_page: .incbin \"" REPORT_PAGE "\"\n"
	".byte 0\n"
	".popsection");
extern const char report_page[];

struct pgs_err *report_page_write(const char *path, const char *json)
{
	AUTO(pgs_buf_fini) struct pgs_buf page = { 0 };
	const char *mark = strstr(report_page, DATA_MARK);
	pgs_put(&page, report_page, (size_t)(mark - report_page));
	/* Only a '<' can end the element that holds the data, and JSON has one only in strings. */
	for (const char *angle; (angle = strchr(json, '<')); json = angle + 1) {
		pgs_put(&page, json, (size_t)(angle - json));
		pgs_put_text(&page, "\\u003c");
	}
	pgs_put_text(&page, json);
	pgs_put_text(&page, mark + strlen(DATA_MARK));
	TRY(pgs_buf_check(&page));
	return pgs_output_write(path, page.data, page.size);
}
