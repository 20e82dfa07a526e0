/*
 * The page is html_page/page.html with each {{name}} filled in. The report is plain HTML, so it
 * also reads where scripts are forbidden, as in the preview of a ticket's attachment.
 */
#include "cli/export/html.h"

#include <openssl/evp.h>
#include <string.h>

#include "cli/export/html_data.h"
#include "cli/render/report.h"
#include "cli/render/words.h"
#include "common/store/series.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/moment.h"

/* Defines a string from the content of files. */
#define FILE_TEXT(name) ".incbin \"" PAGE_DIR "/" name "\"\n"
#define EMBED(symbol, files)                                                              \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
		":\n" files ".byte 0\n.popsection");                                      \
	extern const char(symbol)[]

EMBED(html_template, FILE_TEXT("page.html"));
EMBED(html_style, FILE_TEXT("page.css"));
/* clang-format off */
EMBED(html_script,
      FILE_TEXT("words.js") FILE_TEXT("model.js") FILE_TEXT("view.js") FILE_TEXT("chart.js")
      FILE_TEXT("timeline.js") FILE_TEXT("memory.js") FILE_TEXT("records.js") FILE_TEXT("main.js"));
/* clang-format on */

struct document {
	const struct export_request *request;
	const struct report *report;
	FILE *out;
};

/* The report escapes all recorded text, so any sequence in it is one of these. */
static const struct palette marks = {
	.strong = "\033[1m",
	.faint = "\033[2m",
	.alert = "\033[3m",
	.warning = "\033[4m",
	.name = "\033[5m",
	.reset = "\033[0m",
};
static const char *const mark_classes[] = { NULL, "strong", "faint", "alert", "warning", "name" };

/* Text for a terminal, as the content of an element. */
static void write_markup(const char *text, FILE *out)
{
	const char *class = NULL;

	for (; *text; text++) {
		if (text[0] == '\033' && text[1] == '[' && text[2] && text[3] == 'm') {
			size_t mark = (size_t)(text[2] - '0');

			fputs(class ? "</span>" : "", out);
			class = mark < ARRAY_SIZE(mark_classes) ? mark_classes[mark] : NULL;
			if (class)
				fprintf(out, "<span class=\"%s\">", class);
			text += 3;
		} else if (strchr("<>&", *text)) {
			fprintf(out, "&#%d;", *text);
		} else {
			putc(*text, out);
		}
	}
	fputs(class ? "</span>" : "", out);
}

static int write_report(const struct document *document, bool full)
{
	const Pb__Snapshot *snapshot = &document->report->snapshot;
	const struct report_setting setting = {
		.occurrence = series_occurrence(snapshot, moment_midnight(snapshot->time, 0)),
		.more = *snapshot->id ? snapshot->id : "FILE",
		.full = full,
		.palette = &marks,
	};
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	int error;

	if (!stream)
		return -errno;
	error = report_print(document->report, &setting, stream);
	if (fclose(stream) != 0)
		return -ENOMEM;
	write_markup(text, document->out);
	return error;
}

static int write_title(const struct document *document)
{
	const Pb__Snapshot *snapshot = &document->report->snapshot;
	CLEANUP(buffer_free) struct buffer title = { 0 };

	put_task(&title, basename(snapshot->exe), snapshot->pid, SIZE_MAX);
	buffer_puts(&title, *snapshot->node ? " on " : "");
	put_text(&title, snapshot->node, SIZE_MAX);
	buffer_printf(&title, ", %s", format_rfc3339(snapshot->time).text);
	write_markup(buffer_string(&title), document->out);
	return buffer_status(&title);
}

/* The page's policy allows only the script and the style that have these hashes. */
static int write_hash(const char *text, FILE *out)
{
	unsigned char digest[EVP_MAX_MD_SIZE], base64[2 * EVP_MAX_MD_SIZE];
	unsigned size;

	if (!EVP_Digest(text, strlen(text), digest, &size, EVP_sha256(), NULL))
		return -ENOMEM;
	EVP_EncodeBlock(base64, digest, (int)size);
	fprintf(out, "sha256-%s", base64);
	return 0;
}

static int write_part(const struct document *document, const char *name)
{
	if (strcmp(name, "title") == 0)
		return write_title(document);
	if (strcmp(name, "report") == 0 || strcmp(name, "full_report") == 0)
		return write_report(document, strcmp(name, "full_report") == 0);
	if (strcmp(name, "data") == 0)
		return html_write_data(document->request, document->report);
	if (strcmp(name, "style_hash") == 0)
		return write_hash(html_style, document->out);
	if (strcmp(name, "script_hash") == 0)
		return write_hash(html_script, document->out);
	fputs(strcmp(name, "style") == 0 ? html_style : html_script, document->out);
	return 0;
}

int export_html(const struct export_request *request)
{
	CLEANUP(report_freep) struct report *report = NULL;
	const char *rest = html_template, *hole;
	int error = report_load(request->files->paths[0], NULL, NULL, &report);
	const struct document document = { request, report, request->out };

	while (error == 0 && (hole = strstr(rest, "{{"))) {
		int length = (int)strcspn(hole + 2, "}");
		char name[16];

		fwrite(rest, 1, (size_t)(hole - rest), request->out);
		snprintf(name, sizeof(name), "%.*s", length, hole + 2);
		error = write_part(&document, name);
		rest = hole + strlen("{{}}") + length;
	}
	if (error == 0)
		fputs(rest, request->out);
	return error;
}
