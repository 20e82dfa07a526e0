#include "daemon/link/ship_hatch.h"

#include "common/fleet/stored.h"
#include "common/remote/responder.h"

static bool on_request(void *user, struct stream *stream, const Pb__Request *request)
{
	(void)user;
	if (request->what_case == PB__REQUEST__WHAT_FLEET &&
	    !fleet_request_is_stored(request->fleet))
		return false;
	responder_dismiss(stream, request,
			  "its upstream may ask only group questions about live processes");
	return true;
}

static void on_answers(void *driver, uint32_t events)
{
	(void)events;
	driver_wake(driver);
}

int ship_hatch_open(struct ship_hatch *hatch, struct link *link, struct session *session,
		    struct driver *driver)
{
	int r = responder_new(session, &link->answerer, on_request, NULL, &hatch->responder);

	return r < 0 ? r
		     : loop_watch(link->loop, responder_fd(hatch->responder), POLLIN, on_answers,
				  driver, &hatch->answers);
}

void ship_hatch_close(struct ship_hatch *hatch)
{
	ship_hatch_pause(hatch);
	responder_free(TAKE(hatch->responder));
}

void ship_hatch_turn(struct ship_hatch *hatch)
{
	responder_turn(hatch->responder);
}

void ship_hatch_pause(struct ship_hatch *hatch)
{
	loop_source_free(TAKE(hatch->answers));
}
