#include "common/query/relation.h"

#include <string.h>

#include "common/util/names.h"

#define SCAN_COST 1e7
/* A plan's number has a bit for each of 29 columns, one for all the later ones, and this. */
#define PLAN_LATER_COLUMNS (1 << 29)
#define PLAN_BY_NAME (1 << 30)

struct binding {
	sqlite3_vtab base;
	const struct relation *relation;
	struct dataset *dataset;
};

static size_t first_parameter(const struct relation *relation)
{
	return relation->column_count - relation->parameter_count;
}

static int declare(sqlite3 *db, const struct relation *relation, const struct statement *statement)
{
	CLEANUP(buffer_free) struct buffer sql = { 0 };

	buffer_puts(&sql, "CREATE TABLE x");
	for (size_t i = 0; i < relation->column_count; i++)
		buffer_printf(&sql, "%c\"%s\" %s%s", i ? ',' : '(', relation->columns[i].name,
			      relation->columns[i].type,
			      i < first_parameter(relation) ? "" : " HIDDEN");
	for (size_t i = 0; relation->has_args && statement && i < statement->arg_count; i++)
		buffer_printf(&sql, ",`" ARG_COLUMN_PREFIX "%s` BLOB HIDDEN", statement->args[i]);
	buffer_puts(&sql, ")");
	return sql.failed ? SQLITE_NOMEM : sqlite3_declare_vtab(db, buffer_string(&sql));
}

static int on_connect(sqlite3 *db, void *user, int argc, const char *const *argv,
		      sqlite3_vtab **table, char **error)
{
	struct binding *binding = user;

	(void)argc, (void)argv, (void)error;
	*table = sqlite3_malloc(sizeof(*binding));
	if (!*table)
		return SQLITE_NOMEM;
	*(struct binding *)*table = *binding;
	if (declare(db, binding->relation, binding->dataset->statement) == SQLITE_OK)
		return SQLITE_OK;
	sqlite3_free(TAKE(*table));
	return SQLITE_NOMEM;
}

static int on_disconnect(sqlite3_vtab *table)
{
	sqlite3_free(table);
	return SQLITE_OK;
}

static enum filter_key key_of(const struct relation *relation, int column)
{
	return column >= 0 && (size_t)column < relation->column_count
		       ? relation->columns[column].key
		       : FILTER_NONE;
}

/* SQLITE_CONSTRAINT makes SQLite try another order of the tables, in which the values are known. */
static int plan_call(sqlite3_vtab *table, sqlite3_index_info *info)
{
	const struct relation *relation = ((struct binding *)table)->relation;
	unsigned all = (1U << relation->parameter_count) - 1, given = 0, known = 0;

	for (int i = 0; i < info->nConstraint; i++) {
		int index = info->aConstraint[i].iColumn - (int)first_parameter(relation);

		if (index < 0 || info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ)
			continue;
		given |= 1U << index;
		if (info->aConstraint[i].usable && !(known & 1U << index)) {
			known |= 1U << index;
			info->aConstraintUsage[i].argvIndex = index + 1;
			info->aConstraintUsage[i].omit = true;
		}
	}
	if (given == all)
		return known == all ? SQLITE_OK : SQLITE_CONSTRAINT;
	sqlite3_free(table->zErrMsg);
	table->zErrMsg = sqlite3_mprintf("%s() takes %d arguments", relation->name,
					 (int)relation->parameter_count);
	return SQLITE_ERROR;
}

static bool groups_by_name(const struct binding *binding, const sqlite3_index_info *info)
{
	return binding->relation->can_group && binding->dataset->takes_shortcuts &&
	       info->nOrderBy == 1 && !info->aOrderBy[0].desc &&
	       key_of(binding->relation, info->aOrderBy[0].iColumn) == FILTER_NAME &&
	       binding->relation->can_group(binding->dataset, (unsigned)info->idxNum, info->idxStr);
}

static int on_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
	const struct binding *binding = (struct binding *)table;
	sqlite3_str *plan;
	int status, length;

	if (binding->relation->parameter_count)
		return plan_call(table, info);
	plan = sqlite3_str_new(NULL);
	for (int i = 0; i < info->nConstraint; i++)
		filter_plan(info, i, key_of(binding->relation, info->aConstraint[i].iColumn),
			    binding->dataset->takes_shortcuts, plan);
	status = sqlite3_str_errcode(plan);
	length = sqlite3_str_length(plan);
	info->idxStr = sqlite3_str_finish(plan);
	info->needToFreeIdxStr = true;
	info->idxNum = (int)(info->colUsed % PLAN_LATER_COLUMNS) |
		       (info->colUsed >= PLAN_LATER_COLUMNS ? PLAN_LATER_COLUMNS : 0);
	info->orderByConsumed = groups_by_name(binding, info);
	info->idxNum |= info->orderByConsumed ? PLAN_BY_NAME : 0;
	/* Never below half: SQLite would split an OR into two scans, and so reorder the rows. */
	info->estimatedCost = SCAN_COST * (0.75 + 0.25 / (1 + length));
	info->estimatedRows = (sqlite3_int64)(SCAN_COST / (1 + length));
	return status;
}

static int on_open(sqlite3_vtab *table, sqlite3_vtab_cursor **opened)
{
	const struct relation *relation = ((struct binding *)table)->relation;
	struct cursor *cursor = calloc(1, relation->cursor_size);

	if (!cursor)
		return SQLITE_NOMEM;
	cursor->relation = relation;
	*opened = &cursor->base;
	return SQLITE_OK;
}

static void reset(struct cursor *cursor)
{
	const struct cursor fresh = { .base = cursor->base, .relation = cursor->relation };

	if (cursor->relation->release)
		cursor->relation->release(cursor);
	scan_free(&cursor->scan);
	filter_free(&cursor->filter);
	for (size_t i = 0; i < RELATION_PARAMETERS_MAX; i++)
		sqlite3_value_free(cursor->parameters[i]);
	memset(cursor, 0, fresh.relation->cursor_size);
	*cursor = fresh;
}

static int on_close(sqlite3_vtab_cursor *base)
{
	reset((struct cursor *)base);
	free(base);
	return SQLITE_OK;
}

static int on_next(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	int r = cursor->relation->next(cursor);

	cursor->at_end = r <= 0;
	if (r >= 0)
		return SQLITE_OK;
	sqlite3_free(base->pVtab->zErrMsg);
	base->pVtab->zErrMsg =
		sqlite3_mprintf("cannot read %s: %s", cursor->relation->name, reader_strerror(r));
	return SQLITE_ERROR;
}

static int on_start(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
		    sqlite3_value **values)
{
	struct dataset *dataset = ((struct binding *)base->pVtab)->dataset;
	struct cursor *cursor = (struct cursor *)base;

	(void)count;
	reset(cursor);
	cursor->scan.dataset = dataset;
	cursor->used = (unsigned)(number & ~PLAN_BY_NAME);
	cursor->by_name = number & PLAN_BY_NAME;
	for (size_t i = 0; i < cursor->relation->parameter_count; i++)
		if (!(cursor->parameters[i] = sqlite3_value_dup(values[i])))
			return SQLITE_NOMEM;
	if (filter_init(&cursor->filter, &dataset->input, plan, values) < 0)
		return SQLITE_NOMEM;
	return on_next(base);
}

static int on_eof(sqlite3_vtab_cursor *base)
{
	return ((struct cursor *)base)->at_end;
}

static int on_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	struct cursor *cursor = (struct cursor *)base;

	cursor->relation->column(cursor, result, column);
	return SQLITE_OK;
}

static int on_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
	*id = ((struct cursor *)base)->row_id;
	return SQLITE_OK;
}

int relation_register(const struct relation *relation, sqlite3 *db, struct dataset *dataset)
{
	/* Without xCreate, the table exists under the name of its module. */
	static const sqlite3_module module = {
		.xConnect = on_connect,
		.xDisconnect = on_disconnect,
		.xBestIndex = on_plan,
		.xOpen = on_open,
		.xClose = on_close,
		.xFilter = on_start,
		.xNext = on_next,
		.xEof = on_eof,
		.xColumn = on_column,
		.xRowid = on_row_id,
	};
	struct binding *binding = sqlite3_malloc(sizeof(*binding));

	if (!binding)
		return -ENOMEM;
	*binding = (struct binding){ .relation = relation, .dataset = dataset };
	if (sqlite3_create_module_v2(db, relation->name, &module, binding, sqlite3_free))
		return -ENOMEM;
	return 0;
}

void result_text(sqlite3_context *result, const char *text)
{
	sqlite3_result_text(result, text, -1, SQLITE_TRANSIENT);
}

void result_buffer(sqlite3_context *result, const struct buffer *text)
{
	if (text->failed)
		sqlite3_result_error_nomem(result);
	else
		sqlite3_result_text64(result, text->size ? (const char *)text->data : "",
				      text->size, SQLITE_TRANSIENT, SQLITE_UTF8);
}

void result_value(sqlite3_context *result, const struct record_value *value)
{
	if (value->type == VALUE_DOUBLE) {
		sqlite3_result_double(result, record_value_double(value));
	} else if (value->type != VALUE_STRING) {
		sqlite3_result_int64(result, (int64_t)value->word);
	} else if (value->cut) {
		CLEANUP(buffer_free) struct buffer text = { 0 };

		record_value_print(&text, value);
		result_buffer(result, &text);
	} else if (value->string) {
		sqlite3_result_text(result, value->string, (int)value->length, SQLITE_TRANSIENT);
	}
}

void result_known_text(sqlite3_context *result, const char *text)
{
	if (*text)
		result_text(result, text);
}

void result_known_integer(sqlite3_context *result, uint64_t value)
{
	if (value)
		sqlite3_result_int64(result, (int64_t)value);
}

void result_signal(sqlite3_context *result, const Pb__Ending *ending)
{
	char name[SIGNAL_NAME_SIZE];

	if (ending && ending->how == PB__ENDING__HOW__HOW_SIGNALLED)
		result_text(result, signal_name(ending->status, name));
}

void result_exit_code(sqlite3_context *result, const Pb__Ending *ending)
{
	if (ending && ending->how == PB__ENDING__HOW__HOW_EXITED)
		sqlite3_result_int64(result, ending->status);
}

void result_process(sqlite3_context *result, const struct stored_chunk *chunk,
		    enum process_part part)
{
	if (part == PROCESS_NODE)
		result_known_text(result, chunk->process->info->node);
	else if (part == PROCESS_ID)
		result_text(result, chunk->process->id);
	else
		sqlite3_result_int64(result, chunk->summary->pid);
}

void result_place(sqlite3_context *result, const struct place *place, enum place_part part)
{
	const char *const texts[] = { [PLACE_FUNCTION] = place->function,
				      [PLACE_FILE] = place->file,
				      [PLACE_MODULE] = place->module };

	if (part == PLACE_LINE)
		result_known_integer(result, place->line);
	else if (texts[part])
		result_text(result, texts[part]);
}
