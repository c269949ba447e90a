#include "manager/peers/links.h"

#include "manager/peers/contact.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { REDIAL_MS = 250, DIAL_SEEDS_MS = 2000 };
#define LARGEST_BACKLOG (8 * MIB)

struct link {
	uint64_t id;
	struct manager *manager;
	char *address;    /* the last that we learnt, from the manager itself or from Raft */
	char *configured; /* as Raft last had it */
	struct rpc *out, *in;
	struct release release; /* from its latest hello */
	uint64_t dialled_ms;
	uint64_t heard_ms;
	bool tries_old_authority; /* at the next dial, since the last one with the next CA failed */
	bool complained, was_refused, is_too_old, has_new_address;
	UT_hash_handle hh;
};

/* An address from --join. A hello is enough: a manager that is there learns our address, and dials back with its own.
 */
struct seed {
	struct manager *manager;
	char *address;
	uint64_t dialled_ms;
	bool is_dialling, has_answered;
	struct seed *next;
};

static void note_dismissal(struct manager *manager, const struct rpc *rpc, int code)
{
	if (code != -EIDRM || !tls_still_accepts(manager->tls, rpc_peer(rpc)) ||
	    rpc_peer(rpc)->epoch < manager->tls->self.epoch)
		return;
	manager->was_removed = true;
	manager->is_outdated = rpc_peer(rpc)->epoch > manager->tls->self.epoch;
}

static int on_seed_ready(void *owner, struct rpc *rpc, struct error *err)
{
	((struct seed *)owner)->has_answered = true;
	stream_close(rpc_stream(rpc), 0, "done");
	return 0;
}

static void on_seed_closed(void *owner, struct rpc *rpc, int code, const char *reason)
{
	struct seed *seed = owner;
	seed->is_dialling = false;
	note_dismissal(seed->manager, rpc, code);
}

void links_add_seeds(struct manager *manager, const string_array *addresses)
{
	ARRAY_EACH(address, addresses) {
		struct seed *seed = NEW(struct seed);
		*seed = (struct seed){ manager, xstrdup(*address) };
		LL_PREPEND(manager->seeds, seed);
	}
}

static void dial_seed(struct manager *manager, struct seed *seed)
{
	static const struct rpc_events events = { .on_ready = on_seed_ready, .on_close = on_seed_closed };
	if (seed->has_answered || seed->is_dialling || manager_now(manager) < seed->dialled_ms + DIAL_SEEDS_MS)
		return;
	TABLE_EACH(link, manager->links)
		if (text_equal(link->address, seed->address))
			return;
	seed->is_dialling = true;
	seed->dialled_ms = manager_now(manager);
	rpc_dial(manager->loop, seed->address, manager->tls, manager->identity.address, &events, seed);
}

/* Notes a manager's release, and refuses one that was downgraded: it could not apply the log, and must not vote on it.
 */
static int check_release(struct link *link, const struct rpc *rpc, struct error *err)
{
	uint32_t version = link->manager->state->cluster.version;
	bool was_too_old = link->is_too_old;
	link->release = *rpc_peer_release(rpc);
	link->is_too_old = link->release.version < version;
	if (!link->is_too_old)
		return 0;
	error_format(err, MANAGER_TOO_OLD, version_first_release(version));
	if (!was_too_old)
		log_warning("the manager at %s runs %s and is turned away: %s", link->address, link->release.name,
			    err->message);
	return -EPROTONOSUPPORT;
}

static int on_ready(void *owner, struct rpc *rpc, struct error *err)
{
	struct link *link = owner;
	if (rpc_peer(rpc)->id != link->id)
		return error_set(err, -EAGAIN, "another manager has its address now");
	if (!tls_still_accepts(link->manager->tls, rpc_peer(rpc)))
		return error_set(err, -EAGAIN, AUTHORITY_REPLACED);
	if (check_release(link, rpc, err) < 0)
		return -EPROTONOSUPPORT;
	if (link->complained)
		log_info("the manager at %s answers again", link->address);
	link->complained = link->was_refused = false;
	link->tries_old_authority = false;
	return 0;
}

static void on_close(void *owner, struct rpc *rpc, int code, const char *reason)
{
	struct link *link = owner;
	link->out = NULL;
	note_dismissal(link->manager, rpc, code);
	/* A manager that is locked out never gets a state, and must still say why. */
	bool is_refused = code == -EACCES && !link->manager->tls->next;
	bool is_news = is_refused
			       ? !link->was_refused
			       : !link->complained && code != -EIDRM && state_manager(link->manager->state, link->id);
	link->was_refused |= is_refused;
	if (is_news)
		log_warning("cannot reach the manager at %s: %s", link->address, reason);
	link->complained = true;
}

static void dial(struct link *link)
{
	static const struct rpc_events events = { .on_ready = on_ready, .on_close = on_close };
	struct manager *manager = link->manager;
	link->dialled_ms = manager_now(manager);
	/* During a rotation the other manager may not have the next CA yet, or may have dropped the old one already. */
	const struct tls *tls = manager->tls->next && !link->tries_old_authority ? manager->tls->next : manager->tls;
	link->tries_old_authority = tls != manager->tls;
	link->out = rpc_dial(manager->loop, link->address, tls, manager->identity.address, &events, link);
}

static struct link *link_to(struct manager *manager, uint64_t id, const char *address)
{
	struct link *link = TABLE_FIND_ID(manager->links, id);
	if (!link) {
		link = NEW(struct link);
		*link = (struct link){ id, manager, xstrdup(address) };
		TABLE_ADD_ID(manager->links, id, link);
	}
	return link;
}

static void redirect(struct link *link, const char *address)
{
	if (text_equal(link->address, address))
		return;
	text_replace(&link->address, address);
	if (link->out)
		stream_close(rpc_stream(link->out), -ECONNABORTED, "it has moved");
}

static void follow_member(struct manager *manager, const struct member *member)
{
	struct link *link = link_to(manager, member->id, member->address);
	if (text_equal(link->configured, member->address))
		return;
	text_replace(&link->configured, member->address);
	/* What a connected manager says of itself is newer than any record. */
	if (!link->in)
		redirect(link, member->address);
}

static void drop_expelled(struct manager *manager, struct link *link)
{
	if (link->in)
		rpc_refuse(link->in, -EIDRM, MANAGER_REMOVED);
	if (link->out)
		stream_close(rpc_stream(link->out), -ECONNABORTED, "it was removed");
	if (link->in || link->out)
		return;
	TABLE_DELETE(manager->links, link);
	free(link->address);
	free(link->configured);
	free(link);
}

void links_tick(struct manager *manager)
{
	struct consensus_status status = manager_status(manager);
	for (size_t i = 0; i < status.member_count; i++)
		if (status.members[i].id != manager->id)
			follow_member(manager, &status.members[i]);
	TABLE_EACH(link, manager->links) {
		if (replica_has_expelled(manager->replica, link->id))
			drop_expelled(manager, link);
		else if (rpc_is_ready(link->out) && !tls_still_accepts(manager->tls, rpc_peer(link->out)))
			rpc_refuse(link->out, -EAGAIN, AUTHORITY_REPLACED);
		else if (!link->out && manager_now(manager) >= link->dialled_ms + REDIAL_MS)
			dial(link);
	}
	if (contact_leaderless_ms(manager) > DIAL_SEEDS_MS)
		for (struct seed *seed = manager->seeds; seed; seed = seed->next)
			dial_seed(manager, seed);
}

struct rpc *links_get(const struct manager *manager, uint64_t peer)
{
	const struct link *link = TABLE_FIND_ID(manager->links, peer);
	return link && rpc_is_ready(link->out) ? link->out : NULL;
}

bool links_can_send(const struct manager *manager, uint64_t peer)
{
	struct rpc *rpc = links_get(manager, peer);
	return rpc && stream_backlog(rpc_stream(rpc)) < LARGEST_BACKLOG;
}

const struct release *links_release(const struct manager *manager, uint64_t peer)
{
	const struct link *link = TABLE_FIND_ID(manager->links, peer);
	return link && link->release.version != 0 ? &link->release : NULL;
}

const char *links_release_name(const struct manager *manager, uint64_t id)
{
	const struct release *release = links_release(manager, id);
	return id == manager->id ? PADDOCK_VERSION : release ? release->name : NULL;
}

int links_accept(struct manager *manager, struct rpc *rpc, struct error *err)
{
	uint64_t id = rpc_peer(rpc)->id;
	if (rpc_peer(rpc)->epoch < manager->tls->self.epoch)
		return error_set(err, -EIDRM, MANAGER_OUTDATED);
	if (rpc_peer(rpc)->epoch > manager->tls->self.epoch)
		return error_set(err, -EAGAIN, "it is of an older epoch");
	/* A manager that our state does not list is let in, since our state may be behind. */
	if (replica_has_expelled(manager->replica, id))
		return error_set(err, -EIDRM, MANAGER_REMOVED);
	if (id == manager->id || !rpc_peer_address(rpc))
		return error_set(err, -EINVAL, "expected another manager, with an address");
	struct link *link = link_to(manager, id, rpc_peer_address(rpc));
	if (check_release(link, rpc, err) < 0)
		return -EPROTONOSUPPORT;
	/* What is left on its old connection must not arrive after what it sends on the new one. */
	if (link->in)
		stream_close(rpc_stream(link->in), -ECONNABORTED, "it dialled again");
	link->in = rpc;
	link->has_new_address = true;
	redirect(link, rpc_peer_address(rpc));
	if (!link->out)
		dial(link);
	return 0;
}

void links_lost(struct manager *manager, struct rpc *rpc)
{
	struct link *link = TABLE_FIND_ID(manager->links, rpc_peer(rpc)->id);
	if (!link || link->in != rpc)
		return;
	link->in = NULL;
	link->heard_ms = 0;
	/* A manager that closes its links to all the others on purpose sends a refusal first, so this is not it. */
	if (stream_was_cut(rpc_stream(rpc)))
		consensus_peer_hung_up(replica_consensus(manager->replica), link->id);
}

const char *links_take_new_address(struct manager *manager, uint64_t peer)
{
	struct link *link = TABLE_FIND_ID(manager->links, peer);
	if (!link || !link->in || !link->has_new_address)
		return NULL;
	link->has_new_address = false;
	return rpc_peer_address(link->in);
}

static void note_heard(struct manager *manager, uint64_t peer)
{
	struct link *link = TABLE_FIND_ID(manager->links, peer);
	if (link)
		link->heard_ms = manager_now(manager);
}

bool links_heard_within(const struct manager *manager, uint64_t peer, uint64_t ms)
{
	const struct link *link = TABLE_FIND_ID(manager->links, peer);
	return link && link->heard_ms != 0 && manager_now(manager) < link->heard_ms + ms;
}

void handle_replicate(struct manager *manager, struct call *call)
{
	const struct opaque *message = call->request;
	struct error err;
	note_heard(manager, call->caller.id);
	if (replica_receive(manager->replica, call->caller.id, message->bytes, &err) < 0)
		rpc_refuse(rpc_of_call(call), -EINVAL, err.message);
	call_reply(call, NULL);
}
