#include "tests/bench/measure.h"

#include <err.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "proto/shm/tick.h"

#define WORKS_MAX 8
#define FLOOR_RECORDS 200000
#define FLOOR_RING 512
#define ENVIRONMENT_MAX 512

void measure(struct work *const *works, size_t count, size_t rounds)
{
	struct work *order[WORKS_MAX];

	for (size_t i = 0; i < count; i++) {
		order[i] = works[i];
		works[i]->rounds = rounds;
		works[i]->run(works[i]->argument);
	}
	for (size_t round = 0; round < rounds; round++) {
		for (size_t left = count; left > 0; left--) {
			size_t pick = random_u64() % left;
			struct work *work = order[pick];

			order[pick] = order[left - 1];
			order[left - 1] = work;
			work->costs[round] = work->run(work->argument);
		}
	}
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double median_ratio(const struct work *work, const struct work *base)
{
	double ratios[ROUNDS_MAX] = { 0 };

	for (size_t i = 0; i < work->rounds; i++)
		ratios[i] = work->costs[i] / (base ? base->costs[i] : 1);
	qsort(ratios, work->rounds, sizeof(*ratios), compare_doubles);
	return ratios[work->rounds / 2];
}

double median_cost(const struct work *work)
{
	return median_ratio(work, NULL);
}

double thread_time(void)
{
	return (double)clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

double record_floor(const void *unused)
{
	static volatile uint64_t ring[FLOOR_RING][4];
	double start = thread_time();

	(void)unused;
	for (uint64_t i = 0; i < FLOOR_RECORDS; i++) {
		volatile uint64_t *record = ring[i % FLOOR_RING];

		record[0] = counter_now();
		record[1] = 1;
		record[2] = i;
		record[3] = 42;
	}
	return (thread_time() - start) / FLOOR_RECORDS;
}

static double nanoseconds(struct timeval time)
{
	return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

struct usage run_command(const char *const *argv, const char *const *environment)
{
	const char *all[ENVIRONMENT_MAX + 1] = { 0 };
	struct rusage usage;
	size_t count = 0;
	int64_t start;
	int status;
	pid_t pid;

	for (; environment && *environment; environment++)
		all[count++] = *environment;
	for (char **entry = environ; *entry && count < ENVIRONMENT_MAX; entry++)
		all[count++] = *entry;
	start = clock_ns(CLOCK_MONOTONIC);
	if (posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, (char **)all) != 0 ||
	    wait4(pid, &status, 0, &usage) < 0 || status != 0)
		errx(1, "%s failed", argv[0]);
	return (struct usage){ (double)(clock_ns(CLOCK_MONOTONIC) - start),
			       nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime) };
}

double number_from(const char *format, ...)
{
	char command[4096], line[256] = "", *end;
	va_list arguments;
	double number;
	FILE *output;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	output = popen(command, "r"); /* NOLINT(cert-env33-c): the commands are our own */
	if (!output || !fgets(line, sizeof(line), output) || pclose(output) != 0)
		errx(1, "failed: %s", command);
	number = strtod(line, &end);
	if (end == line)
		errx(1, "no number from: %s", command);
	return number;
}

void print_figure(const char *what, double value, const char *unit)
{
	printf("%-58s %9.3f %s\n", what, value, unit);
	fflush(stdout);
}

static void print_target(const char *what, double value, const char *unit, const char *relation,
			 double target, bool met)
{
	printf("%-58s %9.3f %-10s %s %-5g %s\n", what, value, unit, relation, target,
	       met ? "met" : "MISSED");
	fflush(stdout);
}

void print_at_most(const char *what, double value, const char *unit, double target)
{
	print_target(what, value, unit, "<=", target, value <= target);
}

void print_at_least(const char *what, double value, const char *unit, double target)
{
	print_target(what, value, unit, ">=", target, value >= target);
}
