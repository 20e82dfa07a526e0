/* Runs the tests that an emulated program can pass. */
#include <criterion/criterion.h>
#include <fnmatch.h>
#include <stdio.h>

static const char *const unfit[] = {
	/* The program executes itself, which takes a binfmt handler. */
	"api_life/exec_*",
	"api_life/short_of_resources_*",
	"api_life/a_few_descriptors_*",
	"api_life/the_segment_shrinks_*",
	/* It executes a native one, which cannot load its shim. */
	"shim_faults/what_the_program_survives_*",
	"shim_io/a_name_ends_with_its_descriptor",
	"shim_process/a_child_in_shared_memory_*",
	"shim_process/programs_are_recorded_*",
	/* A shell starts it. */
	"calls_abi/a_host_without_*",
	/* Its children come about without fork handlers, and qemu wipes no memory in them. */
	"api_life/each_kind_of_child_*",
	"calls_abi/a_child_starts_*",
	"shim_process/children_are_followed_*",
	/* It loses no record in a hail of signals, which takes rseq. */
	"calls_depth/hooks_keep_the_depth",
	/* It sets hardware breakpoints. */
	"calls_depth/a_jump_out_of_*",
	"calls_depth/a_signal_at_any_instruction_*",
	/* qemu ignores RLIMIT_AS, writes cores of its own, and cannot end itself as PID 1. */
	"blobs/a_child_with_no_room_*",
	"blobs/the_ring_shrinks_*",
	"shim_faults/the_core_dump_*",
	"shim_faults/pid_1_*",
	/* qemu has no robust mutexes, and takes minutes over thousands of threads. */
	"shim_locks/checked_recursive_and_robust_*",
	"shim_locks/*_thousand_*",
	/* What the test sees is qemu's: an exit status, a line on stderr, a stack or a name. */
	"shim_errors/a_forked_child_*",
	"shim_errors/a_double_free_*",
	"calls_depth/a_crash_far_down_*",
	"shim_io/every_caller_*",
	"shim_process/dlopen_keeps_*",
	"values/options_choose_*",
	"values/one_from_before_a_restart_*",
	/* It runs as another user, from a copy of the native build. */
	"blobs/drained_pages_*",
	"blobs/mlockall_*",
	/* It needs a native compiler, sanitizer or library. */
	"blobs/the_header_*",
	"calls_abi/*own_hooks_win",
	"calls_abi/a_librarys_*",
	"calls_abi/sleds_*",
	"calls_depth/a_static_copy_*",
	"calls_depth/clangs_*",
	"calls_depth/sleds_*",
	"calls_depth/the_shim_ends_*",
	"shim_heap/address_sanitizer_*",
	"shim_heap/jemalloc_*",
	"shim_heap/what_the_loader_allocates_*",
};

static size_t remove_from(struct criterion_ordered_set *tests, const char *glob)
{
	size_t before = tests->size;

	for (struct criterion_ordered_set_node **link = &tests->first; *link;) {
		const struct criterion_test *test = (const void *)(*link + 1);

		if (fnmatch(glob, test->data->identifier_, 0) == 0) {
			*link = (*link)->next;
			tests->size--;
		} else {
			link = &(*link)->next;
		}
	}
	return before - tests->size;
}

static bool remove_unfit(struct criterion_test_set *all)
{
	for (size_t i = 0; i < sizeof(unfit) / sizeof(*unfit); i++) {
		size_t before = all->tests;

		FOREACH_SET(struct criterion_suite_set * suite, all->suites)
		all->tests -= remove_from(suite->tests, unfit[i]);
		if (all->tests == before) {
			fprintf(stderr, "no test is called %s\n", unfit[i]);
			return false;
		}
	}
	return true;
}

/* Criterion patches main() in its workers, and finds it among the dynamic symbols. */
__attribute__((visibility("default"))) int main(int argc, char **argv)
{
	struct criterion_test_set *tests = criterion_initialize();
	bool passed = !criterion_handle_args(argc, argv, true) ||
		      (remove_unfit(tests) && criterion_run_all_tests(tests));

	criterion_finalize(tests);
	return !passed;
}
