/* Other forms of each finding, and look-alikes for which a finding would be wrong. */
#include "tests/support/shim.h"
#include "tests/system/cases.h"

static json_object *mishap(enum setup setup, const char *name, const char *kind)
{
	return case_crash(setup, kind, LIST(PROGRAM("mishaps"), name));
}

static json_object *cxx_mishap(enum setup setup, const char *name, const char *kind)
{
	return case_crash(setup, kind, LIST(PROGRAM("cxx_mishaps"), name));
}

CASE(findings, division_by_zero)
{
	assert_evidence(mishap(setup, "divide", "arithmetic"), "divide");
}

CASE(findings, a_call_through_null_shows_its_caller)
{
	assert_evidence(mishap(setup, "call_null", "null-dereference"), "call_null");
}

CASE(findings, a_truncated_mapping)
{
	json_object *report = mishap(setup, "read_truncated", "truncated-mapping");

	assert_summary(report, "offset 8192");
	assert_evidence(report, "read_truncated touch");
}

CASE(findings, mutual_recursion_has_one_signature)
{
	cr_assert_str_eq(
		json_text(mishap(setup, "recurse_mutually", "stack-overflow"), "signature"),
		"1:stack-overflow:ping,pong");
}

CASE(findings, one_huge_frame)
{
	assert_evidence(mishap(setup, "huge_frame", "stack-overflow"), "huge_frame");
}

TEST(findings, use_after_realloc)
{
	assert_evidence(mishap(SETUP_UNPRIVILEGED, "use_moved", "use-after-free"),
			"make_block use_moved touch");
}

TEST(findings, use_after_munmap)
{
	assert_summary(mishap(SETUP_UNPRIVILEGED, "use_unmapped", "use-after-free"),
		       "100000 bytes into a 1.0 MiB mapping");
}

TEST(findings, use_after_delete_names_the_programs_own_code)
{
	assert_evidence(cxx_mishap(SETUP_UNPRIVILEGED, "use_deleted", "use-after-free"),
			"make_buffer drop_buffer use_deleted");
}

TEST(findings, a_block_from_before_the_history)
{
	cli("run", "--lossless", "--set", "snapshot.max_size=16K", PROGRAM("mishaps"), "use_old");
	assert_evidence(case_report("crash", "use-after-free"), "make_block drop_block touch");
	assert_int(
		snapshot_int("latest",
			     "SELECT count(*) FROM events WHERE name = 'malloc' AND a0 = 1048576"),
		0);
}

#if !SANITIZED
TEST(findings, an_object_of_the_programs_own_allocator)
{
	json_object *report =
		case_crash(SETUP_UNPRIVILEGED, "use-after-free", LIST(PROGRAM("arena_user")));

	assert_summary(report, "40 bytes into a 100-byte block");
	assert_evidence(report, "arena_take arena_give_back main");
}
#endif

CASE(findings, a_second_free_that_faults)
{
	assert_evidence(mishap(setup, "free_big_twice", "double-free"),
			"make_block drop_block free_big_twice");
}

CASE(findings, an_exception_through_noexcept)
{
	json_object *report = cxx_mishap(setup, "must_not_throw", "uncaught-exception");

	assert_summary(report, "Quota");
	assert_evidence(report, "over_quota");
}

TEST(findings, an_exception_of_the_library_is_its_callers)
{
	json_object *report = cxx_mishap(SETUP_UNPRIVILEGED, "index_too_far", "uncaught-exception");

	assert_summary(report, "std::out_of_range");
	assert_evidence(report, "index_too_far");
}

TEST(findings, an_exception_in_a_thread)
{
	assert_evidence(cxx_mishap(SETUP_UNPRIVILEGED, "in_thread", "uncaught-exception"),
			"over_quota");
}

TEST(findings, a_cycle_of_three_with_a_rwlock)
{
	json_object *report = case_hang(SETUP_UNPRIVILEGED, "deadlock", 4,
					LIST(PROGRAM("mishaps"), "cycle_of_three"));

	assert_summary(report, "3 threads");
	assert_int(json_length(report, "findings/0/evidence"), 6);
}

TEST(findings, a_thread_that_waits_for_itself)
{
	assert_evidence(case_hang(SETUP_UNPRIVILEGED, "deadlock", 1,
				  LIST(PROGRAM("mishaps"), "lock_twice")),
			"lock_twice lock_twice");
}

TEST(findings, a_cycle_through_the_mutex_of_a_condition)
{
	assert_summary(case_hang(SETUP_UNPRIVILEGED, "deadlock", 2,
				 LIST(PROGRAM("mishaps"), "wait_holding_another")),
		       "2 threads");
}

TEST(findings, a_wait_in_a_library_is_its_callers)
{
	assert_contains(json_text(case_hang(SETUP_UNPRIVILEGED, "deadlock", 2,
					    LIST(PROGRAM("cxx_mishaps"), "join_holding")),
				  "findings/0/evidence/0/file"),
			"cxx_mishaps.cpp");
}

#ifdef __x86_64__
TEST(findings, a_null_pointer_with_a_large_offset)
{
	assert_summary(mishap(SETUP_UNPRIVILEGED, "read_far_field", "null-dereference"),
		       "0x100000");
}

TEST(findings, an_overrun_names_the_block_in_which_it_began)
{
	assert_evidence(mishap(SETUP_UNPRIVILEGED, "overrun_through_another", "overrun"),
			"make_block fill");
}

TEST(findings, an_overrun_admits_that_it_may_have_begun_earlier)
{
	assert_evidence(mishap(SETUP_UNPRIVILEGED, "overrun_without_a_trace", "overrun"),
			"make_neighbours overrun_without_a_trace make_block");
}

TEST(no_finding, for_a_return_address_of_zeros)
{
	cr_assert_str_eq(
		json_text(mishap(SETUP_UNPRIVILEGED, "return_to_zero", NULL), "fault_address"),
		"0x0");
}
#endif

TEST(findings, an_exception_outlasts_those_of_destructors)
{
	json_object *report =
		cxx_mishap(SETUP_UNPRIVILEGED, "tidy_but_must_not_throw", "uncaught-exception");

	assert_summary(report, "Quota");
	assert_evidence(report, "over_quota");
}

TEST(findings, a_rethrown_exception_shows_its_first_throw)
{
	json_object *report = cxx_mishap(SETUP_UNPRIVILEGED, "await_job", "uncaught-exception");

	assert_evidence(report, "over_quota await_job");
	cr_assert_str_eq(json_text(report, "signature"), "1:uncaught-exception:over_quota");
}

TEST(findings, a_terminate_handler_hides_nothing)
{
	json_object *report = cxx_mishap(SETUP_UNPRIVILEGED, "with_handler", "uncaught-exception");

	assert_summary(report, "std::out_of_range");
	assert_evidence(report, "index_too_far");
	cr_assert_str_eq(json_text(report, "signature"), "1:uncaught-exception:index_too_far<main");
}

TEST(no_finding, for_an_exception_that_a_stream_swallowed)
{
	cxx_mishap(SETUP_UNPRIVILEGED, "terminate_after_swallowing", NULL);
}

TEST(no_finding, for_a_lock_that_another_thread_took_over)
{
	case_hang(SETUP_UNPRIVILEGED, NULL, 2, LIST(PROGRAM("mishaps"), "hand_lock_over"));
}

TEST(no_finding, for_a_wild_pointer_near_zero)
{
	mishap(SETUP_UNPRIVILEGED, "write_low_wild", NULL);
}

TEST(no_finding, for_a_write_to_a_read_only_neighbour)
{
	mishap(SETUP_UNPRIVILEGED, "write_read_only", NULL);
}

TEST(no_finding, for_a_cycle_with_a_timed_wait)
{
	case_hang(SETUP_UNPRIVILEGED, NULL, 4, LIST(PROGRAM("mishaps"), "cycle_with_deadline"));
}

CASE(no_finding, for_a_freed_address_that_was_reused)
{
	assert_faulted_in(mishap(setup, "use_reused", NULL), "touch");
}

CASE(no_finding, for_a_wild_pointer)
{
	cr_assert_str_eq(json_text(mishap(setup, "write_wild", NULL), "fault_address"),
			 "0x123456789000");
}

CASE(no_finding, for_an_address_that_the_processor_does_not_tell)
{
	cr_assert_null(json_at(mishap(setup, "write_noncanonical", NULL), "fault_address"));
}

CASE(no_finding, for_a_segv_that_was_sent)
{
	cr_assert_null(json_at(mishap(setup, "send_segv", NULL), "fault_address"));
}

CASE(no_finding, for_a_fault_that_the_program_got_over)
{
	json_object *report = mishap(setup, "abort_after_recovery", NULL);

	cr_assert_str_eq(json_text(report, "signal"), "SIGABRT");
	cr_assert_null(json_at(report, "fault_address"));
}

CASE(no_finding, for_an_abort_whose_map_is_too_long_to_save_but_it_has_its_stack)
{
	assert_faulted_in(mishap(setup, "abort_among_mappings", NULL), "abort_among_mappings main");
}

TEST(no_finding, for_an_invalid_free_but_its_message_is_shown)
{
	mishap(SETUP_UNPRIVILEGED, "free_invalid", NULL);
	assert_contains(cli_ok("show")->out, "free(): invalid pointer");
}

TEST(no_finding, for_terminate_after_a_caught_exception)
{
	assert_faulted_in(cxx_mishap(SETUP_UNPRIVILEGED, "terminate_after_catch", NULL),
			  "terminate_after_catch");
}

TEST(no_finding, across_lost_records)
{
	struct process *daemon = daemon_start("store.flush=10ms");
	struct process *program = spawn_with(.argv = LIST(PROGRAM("mishaps"), "use_across_loss"),
					     .env = LIST(shim_preload(), "FLIGHTREC_BUFFER=256K"));

	process_await_output(program, "ready");
	WAIT_UNTIL(store_count("windows/*") &&
		   sql_int("SELECT count(*) FROM events WHERE name = 'free'") > 0);
	process_stop(daemon);
	assert_int(process_wait(program)->signal, SIGSEGV);
	process_signal(daemon, SIGCONT);
	cr_assert_gt(json_int(case_report("crash", NULL), "coverage/lost"), 0);
}

TEST(findings, a_signature_is_the_same_for_a_bug_and_differs_between_bugs)
{
	const char *const *names = LIST("use_moved", "use_moved", "use_unmapped", "write_wild",
					"write_wild", "use_reused");
	json_object *list;

	for (size_t i = 0; names[i]; i++)
		cli("run", PROGRAM("mishaps"), names[i]);
	list = cli_json("list");
	for (size_t i = 0; names[i]; i++)
		for (size_t j = 0; j < i; j++)
			cr_assert_eq(strcmp(json_text(list, textf("%zu/signature", i)),
					    json_text(list, textf("%zu/signature", j))) == 0,
				     strcmp(names[i], names[j]) == 0, "%s and %s", names[i],
				     names[j]);
}
