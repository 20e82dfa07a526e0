#include "daemon/recorder/quota/quota_status.h"

#include "common/store/store.h"
#include "common/util/base.h"

struct row {
	Pb__UserStatus user;
	Pb__Usage usages[RESOURCE_COUNT], *list[RESOURCE_COUNT];
};

static Pb__UserStatus *row_fill(struct row *row, const struct account *account)
{
	pb__user_status__init(&row->user);
	row->user.uid = account->uid;
	row->user.usages = row->list;
	row->user.n_usages = RESOURCE_COUNT;
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
		Pb__Usage *usage = row->list[resource] = &row->usages[resource];
		uint64_t limit = account_limit(account, resource);

		pb__usage__init(usage);
		usage->resource = (char *)resource_name(resource);
		usage->in_bytes = resource == RESOURCE_MEMORY || resource == RESOURCE_DISK;
		usage->used = account_use(account, resource);
		usage->limit = limit == QUOTA_UNLIMITED ? 0 : limit;
		usage->refused = account->refused[resource];
	}
	return &row->user;
}

static int compare_users(const void *left, const void *right)
{
	const Pb__UserStatus *const *a = left, *const *b = right;

	return ((*a)->uid > (*b)->uid) - ((*a)->uid < (*b)->uid);
}

int quota_describe(const struct quota *quota, uid_t viewer, Pb__Status *status)
{
	size_t most = quota->accounts.count + 1;
	struct row *rows;

	status->users = calloc(most, sizeof(Pb__UserStatus *) + sizeof(*rows));
	if (!status->users)
		return -ENOMEM;
	rows = (struct row *)(status->users + most);
	MAP_FOREACH(entry, &quota->accounts) {
		const struct account *account = entry->value;

		if (viewer == VIEWER_ALL || viewer == account->uid)
			status->users[status->n_users++] = row_fill(rows++, account);
	}
	qsort(status->users, status->n_users, sizeof(Pb__UserStatus *), compare_users);
	return 0;
}
