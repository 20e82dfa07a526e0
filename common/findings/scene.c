#include "common/findings/scene.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/analysis/place.h"
#include "common/analysis/symbols.h"
#include "common/util/base.h"

#define TEXT_MAX 4096

static void *checked(struct scene *scene, void *allocated)
{
	if (!allocated)
		scene->error = -ENOMEM;
	return allocated;
}

char *scene_text(struct scene *scene, const char *format, ...)
{
	char text[TEXT_MAX], *copy;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	copy = checked(scene, arena_printf(scene->arena, "%s", text));
	return copy ? copy : (char *)protobuf_c_empty_string;
}

void scene_add_finding(struct scene *scene, const char *kind, char *summary)
{
	Pb__Finding *finding = arena_message(scene->arena, &pb__finding__descriptor);

	if (scene->error < 0 ||
	    (scene->error = ARENA_APPEND(scene->arena, scene->report, findings, finding)) < 0)
		return;
	finding->kind = (char *)kind;
	finding->summary = summary;
}

static const char *thread_name(const struct scene *scene, uint32_t tid)
{
	for (size_t i = 0; i < scene->report->n_threads; i++)
		if (scene->report->threads[i]->tid == tid)
			return scene->report->threads[i]->name;
	return "";
}

void scene_add_evidence(struct scene *scene, const char *what, uint32_t tid, const char *thread,
			Pb__Frame *place, int64_t ts)
{
	Pb__Evidence *evidence =
		checked(scene, arena_message(scene->arena, &pb__evidence__descriptor));
	const Pb__Report *report = scene->report;

	if (scene->error < 0)
		return;
	evidence->what = (char *)what;
	evidence->tid = tid;
	evidence->thread = (char *)(thread && *thread ? thread : thread_name(scene, tid));
	evidence->place = place;
	evidence->ts = ts;
	scene->error = ARENA_APPEND(scene->arena, report->findings[report->n_findings - 1],
				    evidence, evidence);
}

Pb__Frame *scene_fault_place(const struct scene *scene)
{
	const Pb__Thread *thread = scene->thread;

	if (!thread || thread->n_stack == 0)
		return NULL;
	return frames_pick_own(thread->stack + scene->handler_frames,
			       thread->n_stack - scene->handler_frames);
}

void scene_add_fault_evidence(struct scene *scene, const char *what)
{
	if (scene->thread)
		scene_add_evidence(scene, what, scene->thread->tid, NULL, scene_fault_place(scene),
				   scene->snapshot->time);
}

void scene_add_act(struct scene *scene, const char *what, const Pb__HeapAct *act)
{
	if (act)
		scene_add_evidence(scene, what, act->tid, act->thread,
				   scene_place_of_act(scene, act), act->ts);
}

void scene_blame(struct scene *scene, const Pb__Frame *frame)
{
	if (frame && scene->error == 0 && scene->report->n_findings == 1)
		scene->error = arena_append(scene->arena, &scene->culprits, &scene->n_culprits,
					    frame_name(frame));
}

Pb__Frame *scene_place(struct scene *scene, uint64_t caller, int64_t ts)
{
	const Pb__Symbol *symbol = symbol_at(scene->report, scene->process, caller, ts);
	struct place place = place_at(scene->process, caller, ts);
	Pb__Frame *frame;

	if (symbol && symbol->n_frames)
		return frames_pick_own(symbol->frames, symbol->n_frames);
	if (!caller ||
	    !(frame = checked(scene, arena_message(scene->arena, &pb__frame__descriptor))))
		return NULL;
	frame->address = caller;
	frame->offset = place.offset;
	if (place.module)
		frame->module = (char *)place.module;
	return frame;
}

Pb__Frame *scene_place_of_act(struct scene *scene, const Pb__HeapAct *act)
{
	const Pb__Site *site = map_get(&scene->process->sites, act->site);
	Pb__Frame *frame;

	if (act->caller || !site)
		return scene_place(scene, act->caller, act->ts);
	if (!(frame = checked(scene, arena_message(scene->arena, &pb__frame__descriptor))))
		return NULL;
	frame->function = *site->function ? site->function : site->name;
	frame->file = site->file;
	frame->line = site->line;
	return frame;
}

Pb__Frame *scene_own_place(const Pb__Thread *thread, Pb__Frame *place)
{
	Pb__Frame *own = frames_pick_own(thread->stack, thread->n_stack);

	return (!place || place->system) && own && !own->system && *own->module ? own : place;
}

const char *frame_name(const Pb__Frame *frame)
{
	return *frame->function ? frame->function : *frame->module ? basename(frame->module) : "?";
}

bool scene_faulted_at_address(const struct scene *scene, unsigned signal)
{
	return scene->fault && scene->fault->signal == signal && scene->fault->has_address;
}

const Pb__Mapping *scene_mapping(const struct scene *scene, uint64_t address, bool above)
{
	const Pb__Capture *capture = scene->inquiry->capture;

	for (size_t i = 0; i < capture->n_mappings; i++)
		if (capture->mappings[i]->end > address)
			return above || capture->mappings[i]->start <= address
				       ? capture->mappings[i]
				       : NULL;
	return NULL;
}

bool scene_stack_has(const struct scene *scene, const char *const *words)
{
	for (size_t i = 0; scene->thread && i < scene->thread->n_stack; i++)
		for (const char *const *word = words; *word; word++)
			if (strstr(scene->thread->stack[i]->function, *word))
				return true;
	return false;
}

const char *scene_access(const struct scene *scene)
{
	if (scene->fault->access == PB__FAULT__ACCESS__ACCESS_READ)
		return "read";
	return scene->fault->access == PB__FAULT__ACCESS__ACCESS_WRITE ? "write" : "access";
}
