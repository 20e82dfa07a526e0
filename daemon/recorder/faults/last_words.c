#include "daemon/recorder/faults/last_words.h"

#include <limits.h>
#include <signal.h>

#include "common/util/base.h"

#define MAPS_LINE_MAX (PATH_MAX + 128)

static const struct segment_fault *saved_fault(const struct client *client)
{
	const struct segment_fault *saved;

	if (client->view.regions[REGION_FAULT].count == 0)
		return NULL;
	saved = segment_at(&client->view, REGION_FAULT, 0);
	return observe(&saved->state) == FAULT_SAVED ? saved : NULL;
}

unsigned last_words_signal(const struct client *client)
{
	const struct segment_fault *saved = saved_fault(client);
	unsigned signal = saved ? peek(&saved->fatal_signal) : 0;

	return signal < NSIG ? signal : 0;
}

static int read_thread(const struct segment_fault *saved, uint32_t tid, struct capture *capture)
{
	Pb__ThreadState thread = PB__THREAD_STATE__INIT;
	size_t registers = peek(&saved->register_count), size = peek(&saved->stack_size);

	thread.tid = tid;
	thread.registers = (uint64_t *)saved->registers;
	thread.n_registers = MIN(registers, FAULT_REGISTERS_MAX);
	thread.stack_start = peek(&saved->stack_start);
	thread.stack =
		(ProtobufCBinaryData){ MIN(size, sizeof(saved->stack)), (uint8_t *)saved->stack };
	return capture_add_thread(capture, &thread);
}

static int read_sender(const struct client *client, const struct segment_fault *saved,
		       struct capture *capture)
{
	Pb__Sender sender = PB__SENDER__INIT;
	int code = peek(&saved->code);

	if (capture->sender || (code != SI_USER && code != SI_TKILL && code != SI_QUEUE))
		return 0;
	sender.pid = peek(&saved->sender_pid);
	sender.uid = peek(&saved->sender_uid);
	sender.itself = sender.pid == client->info.own_pid;
	if (sender.itself)
		sender.pid = client->info.pid;
	else if (!client_shares_namespace(client))
		return 0;
	return capture_set_sender(capture, &sender);
}

int last_words_read(const struct client *client, struct capture *capture)
{
	const struct segment_fault *saved = saved_fault(client);
	size_t maps_size;
	Pb__Fault fault;
	int error;

	if (!saved)
		return 0;
	fault_describe(&fault, peek(&saved->signal), peek(&saved->code), peek(&saved->address),
		       peek(&saved->error_code));
	fault.tid = peek(&saved->tid);
	capture->time = timebase_time(&client->timebase, peek(&saved->tick));
	if ((error = capture_set_fault(capture, &fault)) < 0 ||
	    (error = read_thread(saved, fault.tid, capture)) < 0 ||
	    (error = read_sender(client, saved, capture)) < 0)
		return error;
	maps_size = peek(&saved->maps_size);
	if (capture->mappings_are_current || maps_size == 0)
		return 0;
	/* With no room for another line it may be cut short, and the libraries come last. */
	capture->mappings_are_current = maps_size + MAPS_LINE_MAX <= sizeof(saved->maps);
	return capture_parse_maps(capture, saved->maps, MIN(maps_size, sizeof(saved->maps)));
}
