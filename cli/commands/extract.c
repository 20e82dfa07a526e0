/* flightrec extract: lists blobs, or writes their bytes back. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "cli/commands/source.h"
#include "cli/export/npy.h"
#include "cli/export/output.h"
#include "cli/render/blobs.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"
#include "common/util/os.h"

#define NAME_IN_FILE_MAX 100
#define PORTABLE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct extraction {
	struct invocation *invocation;
	struct path_list files;
	struct blob_list list;
	struct reader *reader;
	const char *reading; /* its path */
	struct buffer header, bytes;
};

static void extraction_free(struct extraction *job)
{
	reader_free(job->reader);
	blob_list_free(&job->list);
	path_list_free(&job->files);
	buffer_free(&job->header);
	buffer_free(&job->bytes);
}

static int read_bytes(void *bytes, struct reader *reader, const struct stored_blob *blob)
{
	return reader_blob_bytes(reader, blob, bytes);
}

/* Fills in the header, which only an array has, and the bytes. Says why if it cannot. */
static bool load(struct extraction *job, const struct listed_blob *blob)
{
	struct array_form form;
	int r = -ENOENT;

	if (job->reading != blob->path) {
		reader_free(job->reader);
		job->reader = source_open(job->invocation, job->reading = blob->path);
	}
	buffer_clear(&job->header);
	if (!invocation_option(job->invocation, "raw") && array_form_read(&blob->info, &form))
		npy_append_header(&job->header, &form);
	if (job->reader && (r = buffer_status(&job->header)) == 0)
		r = reader_visit_blob(job->reader, blob->offset, read_bytes, &job->bytes);
	if (r < 0)
		log_errno(r, "cannot read blob %" PRIu64 " in %s", blob->info.id, blob->path);
	return r > 0;
}

static void put(const struct buffer *buffer, FILE *out)
{
	if (buffer->size)
		fwrite(buffer->data, 1, buffer->size, out);
}

/* Writes what was loaded, and returns an exit status. path is NULL for standard output. */
static int save(struct extraction *job, const char *path)
{
	CLEANUP(output_free) struct output output = { 0 };
	int error = output_open(&output, path);

	if (error == 0 && isatty(output.fd))
		return invocation_misused(job->invocation,
					  "a blob is binary, and not for a terminal; give -o FILE");
	if (error == 0) {
		put(&job->header, output.stream);
		put(&job->bytes, output.stream);
		error = output_commit(&output);
	}
	if (error < 0)
		log_errno(error, "cannot write %s", path ? path : "the output");
	return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* An older blob must not pass for the latest. */
static int write_latest(struct extraction *job, const char *path)
{
	const struct listed_blob *blob = &job->list.blobs[job->list.count - 1];

	if (blob->path)
		return load(job, blob) ? save(job, path) : EXIT_FAILURE;
	if (blob->info.id == 0)
		log_message("the latest such blob, '%s' of %s, found no room or was not valid; "
			    "--list shows any others",
			    blob->info.name, format_size(blob->info.size).text);
	else
		log_message("the bytes of the latest such blob, '%s' with id %" PRIu64
			    ", were lost or left out; --list shows any others",
			    blob->info.name, blob->info.id);
	return EXIT_FAILURE;
}

/* Whatever the program called it, the file lies in the folder, and is neither hidden nor a flag. */
static void name_file(struct buffer *path, const char *folder, const struct listed_blob *blob,
		      bool is_array)
{
	const char *name = blob->info.name;

	buffer_clear(path);
	buffer_printf(path, "%s%s", folder,
		      *folder && folder[strlen(folder) - 1] == '/' ? "" : "/");
	for (size_t i = 0; name[i] && i < NAME_IN_FILE_MAX; i++)
		buffer_append(path, strchr(i ? PORTABLE ".-" : PORTABLE, name[i]) ? &name[i] : "_",
			      1);
	buffer_printf(path, "%s-%.16s-%06" PRIu64 ".%s", *name ? "" : "_", blob->process,
		      blob->info.id, is_array ? "npy" : "bin");
}

static int write_all(struct extraction *job, const char *folder)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	int error = make_folders(folder, 0777), status = EXIT_SUCCESS;
	size_t missing = 0;

	if (error < 0) {
		log_errno(error, "cannot make the folder %s", folder);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < job->list.count; i++) {
		const struct listed_blob *blob = &job->list.blobs[i];

		if (!blob->path) {
			missing++;
		} else if (!load(job, blob)) {
			status = EXIT_FAILURE;
		} else {
			name_file(&path, folder, blob, job->header.size > 0);
			if (save(job, buffer_string(&path)) != EXIT_SUCCESS)
				return EXIT_FAILURE;
			puts(buffer_string(&path));
		}
	}
	if (missing)
		log_message("the bytes of %s blob%s were lost or left out; --list shows which",
			    format_count(missing).text, plural(missing));
	return missing == job->list.count ? EXIT_FAILURE : status;
}

static int print_list(struct extraction *job)
{
	if (job->invocation->json) {
		blobs_print_json(&job->list, stdout);
		return EXIT_SUCCESS;
	}
	if (job->list.count == 0)
		return EXIT_SUCCESS;
	invocation_page(job->invocation);
	if (blobs_print_table(&job->list, job->invocation->palette, stdout) == 0)
		return EXIT_SUCCESS;
	log_errno(-ENOMEM, "cannot list the blobs");
	return EXIT_FAILURE;
}

/* Leaves *number alone if the option was not given. Returns 0, or an exit status. */
static int read_number(const struct invocation *invocation, const char *option, uint64_t most,
		       uint64_t *number)
{
	const char *text = invocation_option(invocation, option);

	if (!text)
		return 0;
	*number = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (*number >= 1 && *number <= most)
		return 0;
	return invocation_misused(invocation, "--%s takes a number from 1, not '%s'", option, text);
}

static int read_filter(const struct invocation *invocation, struct blob_filter *filter)
{
	uint64_t pid = 0;

	if (read_number(invocation, "id", INT64_MAX, &filter->id) ||
	    read_number(invocation, "pid", INT32_MAX, &pid))
		return EXIT_USAGE;
	filter->pid = (uint32_t)pid;
	filter->name = invocation_option(invocation, "name");
	filter->process = invocation_option(invocation, "process");
	filter->since = invocation->since;
	filter->until = invocation->until;
	return 0;
}

static int find_blobs(struct extraction *job)
{
	int error = source_records(job->invocation, invocation_argument(job->invocation, 0),
				   &job->files);

	for (size_t i = 0; error == 0 && i < job->files.count; i++) {
		const char *path = job->files.paths[i];
		struct reader *reader = source_open(job->invocation, path);

		if (reader && (error = blob_list_add(&job->list, reader, path)) < 0)
			log_errno(error, "cannot read %s", path);
		reader_free(reader);
	}
	blob_list_finish(&job->list);
	return error;
}

static int extract(struct invocation *invocation)
{
	CLEANUP(extraction_free) struct extraction job = { .invocation = invocation };
	const struct blob_filter *filter = &job.list.filter;
	const char *path = invocation_option(invocation, "output");
	bool all = invocation_option(invocation, "all");
	bool lists = invocation_option(invocation, "list") || invocation->json;

	if (read_filter(invocation, &job.list.filter))
		return EXIT_USAGE;
	if (lists && (path || all))
		return invocation_misused(invocation, "a list goes with neither -o nor --all");
	if (all && (!path || strcmp(path, "-") == 0))
		return invocation_misused(invocation, "--all needs -o FOLDER");
	if (find_blobs(&job) < 0)
		return EXIT_FAILURE;
	if (output_is_among(path, &job.files))
		return invocation_misused(invocation, "%s is being read; give -o another file",
					  path);
	if (job.list.count == 0)
		log_message("found no such blob; FREC_BLOB() and frec_array() record them");
	if (lists || (!path && !filter->name && !filter->id))
		return print_list(&job);
	if (job.list.count == 0)
		return EXIT_FAILURE;
	/* So that a limit on the size of files is an error like any other. */
	signal(SIGXFSZ, SIG_IGN);
	return all ? write_all(&job, path)
		   : write_latest(&job, path && strcmp(path, "-") != 0 ? path : NULL);
}

const struct command command_extract = {
	.name = "extract",
	.arguments = "[SNAPSHOT]",
	.summary = "List the blobs of a snapshot, or else the store, or write them back",
	.details = "With --name, --id or -o, writes the latest blob that matches: its bytes, or\n"
		   "NumPy's .npy if it is an array. Otherwise lists those that match.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "name", 0, "GLOB", "only blobs of this name" },
			{ "id", 0, "ID", "only blobs with this id, which counts in each process" },
			{ "pid", 0, "PID", "only those of this process" },
			{ "process", 0, "ID", "only those of this process instance" },
			{ "list", 0, NULL, "list them, oldest first" },
			{ "all", 0, NULL, "write them all, into the folder that -o names" },
			{ "raw", 0, NULL, "write only the bytes of an array" },
			{ "output", 'o', "FILE", "where to write (default: standard output)" },
			{ 0 },
		},
	.max_arguments = 1,
	.run = extract,
};
