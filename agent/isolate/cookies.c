#include "agent/isolate/cookies.h"

static int count(struct cookies *cookies, enum cookie_operation operation, int r)
{
	cookies->operations[operation][r == 0 ? OUTCOME_DONE : r == -ESRCH ? OUTCOME_GONE : OUTCOME_FAILED]++;
	return r;
}

static int read_cookie(struct cookies *cookies, pid_t tid, uint64_t *ret)
{
	*ret = 0;
	return count(cookies, OPERATION_READ, cookies->kernel->get(tid, ret));
}

enum cookie_support cookies_probe(const struct cookie_kernel *kernel, bool has_siblings)
{
	uint64_t own = 0;
	int r = kernel->get(0, &own);
	for (pid_t early = 1; r == 0 && own != 0 && early <= 2; early++)
		if (kernel->take_from(early) == 0)
			r = kernel->get(0, &own);
	if (r == 0 && own == 0)
		return COOKIES_SUPPORTED;
	return has_siblings && r != -ENODEV ? COOKIES_UNSUPPORTED : COOKIES_NOT_NEEDED;
}

static void read_anchors(struct cookies *cookies, cookie_member_array *members)
{
	ARRAY_EACH(member, members)
		read_cookie(cookies, member->anchor.tid, &member->cookie);
}

static bool is_in(const struct cookie_member *member, const struct cookie_group *group)
{
	return cookie_groups_equal(&member->qos->group, group);
}

/* Returns how many of the group's anchors hold this cookie, less how many anchors of other groups do. */
static int claim_on(const cookie_member_array *members, const struct cookie_group *group, uint64_t cookie)
{
	int margin = 0;
	ARRAY_EACH(member, members)
		if (member->cookie == cookie && member->qos->group.name && !member->is_changing_group)
			margin += is_in(member, group) ? 1 : -1;
	return margin;
}

/*
 * Returns a member that holds the cookie on which the group has the best claim, or NULL. A claim needs a majority of
 * the holders, so two groups never get the same cookie.
 */
static struct cookie_member *find_source(cookie_member_array *members, const struct cookie_group *group)
{
	struct cookie_member *best = NULL;
	int best_margin = 0;
	ARRAY_EACH(member, members) {
		if (member->cookie == 0 || member->is_changing_group || (best && member->cookie == best->cookie) ||
		    !is_in(member, group))
			continue;
		int margin = claim_on(members, group, member->cookie);
		if (margin > best_margin) {
			best = member;
			best_margin = margin;
		}
	}
	return best;
}

/* A function to call in a thread that holds a group's cookie. */
struct group_call {
	struct cookies *cookies;
	cookie_member_array *members;
	const struct cookie_group *group;
	void (*work)(void *data);
	void *data;
	uint64_t cookie;
	int error;
};

/*
 * Copies the source's cookie to this thread, and only then checks it. While we hold a cookie its number cannot be
 * reused, and if the source is still alive, its pid was not reused either.
 */
static bool copy_from(struct group_call *group_call, const struct cookie_member *source)
{
	struct cookies *cookies = group_call->cookies;
	return count(cookies, OPERATION_COPY, cookies->kernel->take_from(source->anchor.tid)) == 0 &&
	       read_cookie(cookies, 0, &group_call->cookie) == 0 && group_call->cookie == source->cookie &&
	       cookies->kernel->is_alive(source->anchor);
}

static void run_with_cookie(void *data)
{
	struct group_call *group_call = data;
	struct cookie_member *source;
	while ((source = find_source(group_call->members, group_call->group)) && !copy_from(group_call, source))
		source->cookie = 0;
	if (!source)
		group_call->error = count(group_call->cookies, OPERATION_CREATE, group_call->cookies->kernel->create())
					    ?: read_cookie(group_call->cookies, 0, &group_call->cookie);
	if (group_call->error == 0)
		group_call->work(group_call->data);
}

static int run_group_call(struct group_call *group_call)
{
	int r = group_call->cookies->kernel->run_in_thread(run_with_cookie, group_call);
	return r < 0 ? r : group_call->error;
}

int cookies_run_in_group(struct cookies *cookies, cookie_member_array *members, const struct cookie_group *group,
			 void (*work)(void *data), void *data, uint64_t *ret_cookie)
{
	read_anchors(cookies, members);
	struct group_call group_call = {
		.cookies = cookies, .members = members, .group = group, .work = work, .data = data
	};
	int r = run_group_call(&group_call);
	*ret_cookie = r == 0 ? group_call.cookie : 0;
	return r;
}

struct pass {
	struct group_call group_call;
	bool has_changed;
	id_array reused_tids; /* tids that another thread may have taken over as we gave them a cookie */
};

static bool holds_other_than(struct cookies *cookies, struct thread thread, uint64_t cookie)
{
	uint64_t held;
	return read_cookie(cookies, thread.tid, &held) != -ESRCH && held != cookie;
}

/* Gives the calling thread's cookie, which is `cookie`, to a thread that has a different one. */
static void give(struct pass *pass, struct cookie_member *member, struct thread thread, uint64_t cookie)
{
	struct cookies *cookies = pass->group_call.cookies;
	if (!holds_other_than(cookies, thread, cookie) || !cookies->kernel->is_alive(thread))
		return;
	int r = count(cookies, cookie != 0 ? OPERATION_COPY : OPERATION_CLEAR, cookies->kernel->give_to(thread.tid));
	if (r < 0) {
		member->error = r == -ESRCH ? member->error : r;
		return;
	}
	pass->has_changed = true;
	cookies->repairs += !member->is_changing_group;
	if (cookie != 0 && !cookies->kernel->is_alive(thread))
		ARRAY_PUSH(&pass->reused_tids, (uint64_t)thread.tid);
}

/* Gives the cookie to all of a task. The anchor is last, so after a crash it shows that work is unfinished. */
static void give_to_member(struct pass *pass, struct cookie_member *member, uint64_t cookie)
{
	ARRAY_EACH(thread, &member->threads)
		give(pass, member, *thread, cookie);
	give(pass, member, member->anchor, cookie);
	member->cookie = member->error == 0 ? cookie : 0;
}

static void give_to_group(void *data)
{
	struct pass *pass = data;
	ARRAY_EACH(member, pass->group_call.members) {
		if (is_in(member, pass->group_call.group)) {
			give_to_member(pass, member, pass->group_call.cookie);
			member->is_changing_group &= member->error != 0;
		}
	}
}

static bool group_is_whole(struct cookies *cookies, cookie_member_array *members, const struct cookie_group *group)
{
	const struct cookie_member *source = find_source(members, group);
	ARRAY_EACH(member, members) {
		if (!is_in(member, group))
			continue;
		if (!source || member->is_changing_group || member->cookie != source->cookie)
			return false;
		ARRAY_EACH(thread, &member->threads)
			if (holds_other_than(cookies, *thread, source->cookie))
				return false;
	}
	return true;
}

static void reconcile_group(struct pass *pass, const struct cookie_group *group)
{
	struct group_call *group_call = &pass->group_call;
	if (group_is_whole(group_call->cookies, group_call->members, group))
		return;
	*group_call = (struct group_call){ .cookies = group_call->cookies,
					   .members = group_call->members,
					   .group = group,
					   .work = give_to_group,
					   .data = pass };
	int r = run_group_call(group_call);
	ARRAY_EACH(member, group_call->members)
		if (r < 0 && is_in(member, group))
			member->error = r;
	ARRAY_EACH(tid, &pass->reused_tids)
		if (!holds_other_than(group_call->cookies, (struct thread){ .tid = (pid_t)*tid }, group_call->cookie))
			count(group_call->cookies, OPERATION_CLEAR, group_call->cookies->kernel->give_to((pid_t)*tid));
	array_clear(&pass->reused_tids);
}

/*
 * Clears the cookie that we gave to a task that now has no group. A cookie that the task makes later is left alone,
 * unless `stays_at_zero` is set.
 */
static void reconcile_ungrouped(struct pass *pass, struct cookie_member *member)
{
	bool had_changed = pass->has_changed;
	member->is_changing_group |= member->cookie != 0;
	pass->has_changed = false;
	if (member->is_changing_group || member->qos->stays_at_zero)
		give_to_member(pass, member, 0);
	member->is_changing_group &= pass->has_changed;
	pass->has_changed |= had_changed;
}

bool cookies_reconcile(struct cookies *cookies, cookie_member_array *members)
{
	struct pass pass = { { cookies, members } };
	read_anchors(cookies, members);
	ARRAY_EACH(member, members)
		member->error = 0;
	ARRAY_EACH(member, members) {
		const struct cookie_member *first = members->items;
		while (member->qos->group.name && !is_in(first, &member->qos->group))
			first++;
		if (!member->qos->group.name)
			reconcile_ungrouped(&pass, member);
		else if (first == member)
			reconcile_group(&pass, &member->qos->group);
	}
	return pass.has_changed;
}
