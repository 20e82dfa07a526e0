/* The recorder's settings: one table of keys, each with its type and its default. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/config/rule_settings.h"
#include "proto/file/buffer.h"

/* What recorder.without can take away. */
enum feature {
	FEATURE_BPF = 1 << 0,
	FEATURE_IO_URING = 1 << 1,
	FEATURE_PEERPIDFD = 1 << 2,
	FEATURE_PIDFD_INFO = 1 << 3,
	FEATURE_VMA_ITER = 1 << 4,
};

#define SETTING_TEXT_SIZE 1024
#define SETTING_SEPARATORS ", \t\"'" /* in a list */

struct clickhouse_settings {
	char url[SETTING_TEXT_SIZE]; /* "" if nothing is shipped */
	char credentials[SETTING_TEXT_SIZE], authority[SETTING_TEXT_SIZE];
	bool events;
	int64_t interval;
};

/* Sizes are in bytes, and times in nanoseconds. */
struct settings {
	char node_name[256];
	char store_path[SETTING_TEXT_SIZE];
	uint64_t store_max_size;
	int64_t store_max_age;
	int64_t store_flush;
	int64_t snapshot_history;
	uint64_t snapshot_max_size;
	uint32_t snapshot_keep;
	uint32_t snapshot_triggers; /* 1 << Pb__Trigger */
	bool snapshot_keep_stack;
	char snapshot_command[SETTING_TEXT_SIZE];
	int64_t snapshot_command_timeout;
	uint32_t limits_connections, limits_processes, limits_segments;
	uint64_t limits_memory;
	uint32_t limits_disk_percent;
	uint32_t limits_snapshots; /* a minute */
	uint64_t collector_node_size, collector_hold_size;
	int64_t collector_hold_time, collector_silence;
	uint32_t collector_max_nodes;
	char collector_retired[SETTING_TEXT_SIZE]; /* what --node takes, separated by blanks */
	int64_t collector_retire_after;
	struct clickhouse_settings clickhouse;
	char sites_disable[SETTING_TEXT_SIZE]; /* globs, separated by SETTING_SEPARATORS */
	char sites_enable[SETTING_TEXT_SIZE];
	int64_t calls_min_duration;
	char symbols_folders[SETTING_TEXT_SIZE];
	char symbols_debuginfod[SETTING_TEXT_SIZE];
	char access_group[SETTING_TEXT_SIZE];
	char remote_identity[SETTING_TEXT_SIZE];
	char remote_roles[SETTING_TEXT_SIZE];
	char remote_revoked[SETTING_TEXT_SIZE];
	char remote_listen[SETTING_TEXT_SIZE];
	char remote_upstream[SETTING_TEXT_SIZE]; /* separated by SETTING_SEPARATORS */
	bool remote_send_windows;
	uint64_t remote_bandwidth; /* a second; 0 for no cap */
	bool remote_snapshots;
	int64_t remote_query_time;
	uint64_t remote_query_memory;
	char recorder_socket[SETTING_TEXT_SIZE];
	uint32_t recorder_without; /* enum feature */
	struct rule_settings rules;
};

void settings_init(struct settings *settings);
/* name is "section.key" or "rule.NAME.key". On -EINVAL, problem says why and settings is unchanged.
 */
int settings_set(struct settings *settings, const char *name, const char *value,
		 struct buffer *problem);
/* The same for "section.key=value". */
int settings_assign(struct settings *settings, const char *assignment, struct buffer *problem);
/* Takes what can change in a running recorder, and lists in kept the keys that differ but cannot.
 */
void settings_update(struct settings *settings, const struct settings *wanted, struct buffer *kept);
/* The name of a key; NULL past the last. For checking that the manual has them all. */
const char *settings_key(size_t index);
