#include "agent/uplink/renewal.h"

#include "proto/base/clock.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

/* Pause between renewals, or a node whose clock is far ahead would ask at every heartbeat. */
enum { LONGEST_PAUSE_MS = 60000, PAUSES_PER_LIFE = 10 };

static int adopt(struct renewal *renewal, const char *certificate, struct error *err)
{
	int r = tls_renew(renewal->tls, certificate, err);
	if (r < 0)
		return r;
	text_replace(&renewal->identity->certificate, certificate);
	renewal->renewed_ms = clock_monotonic_ms();
	renewal->save(renewal->owner);
	return 0;
}

static bool has_just_renewed(const struct renewal *renewal, uint64_t life_ms)
{
	return renewal->renewed_ms != 0 &&
	       clock_monotonic_ms() < renewal->renewed_ms + MIN(life_ms / PAUSES_PER_LIFE, LONGEST_PAUSE_MS);
}

bool renewal_has_expired(const struct renewal *renewal)
{
	struct validity validity = renewal->tls->validity;
	return !validity_holds(validity, clock_wall_ms()) &&
	       !has_just_renewed(renewal, validity.expires_ms - validity.issued_ms);
}

static void on_renewed(void *data, int code, const char *message, void *reply)
{
	struct renewal *renewal = data;
	struct error err;
	renewal->is_asking = false;
	if (code == 0 && adopt(renewal, ((const struct join_reply *)reply)->certificate, &err) < 0)
		log_warning("%s", err.message);
	else if (code < 0 && code != -EAGAIN && code != -EIDRM)
		log_warning("cannot renew this node's certificate: %s", message);
}

void renewal_step(struct renewal *renewal, struct rpc *session, uint64_t wanted_life_ms)
{
	const struct tls *tls = renewal->tls;
	if (renewal->is_asking || has_just_renewed(renewal, wanted_life_ms) ||
	    !validity_wants_renewal(tls->validity, tls->self.id, wanted_life_ms, clock_wall_ms()))
		return;
	renewal->is_asking = true;
	rpc_request(session, &(struct request){ METHOD_RENEW, .on_reply = on_renewed, .data = renewal });
}

static void on_rejoined(void *data, int code, const struct error *join_error)
{
	struct renewal *renewal = data;
	struct error err = *join_error;
	if (code == 0)
		code = adopt(renewal, renewal->draft.certificate, &err);
	else
		error_format_prefix(&err, "this node's certificate has expired");
	renewal->rejoined(renewal->data, code, &err);
}

int renewal_rejoin(struct renewal *renewal, uv_loop_t *loop, const string_array *addresses,
		   struct node_description *description, void (*rejoined)(void *, int, const struct error *),
		   void *data, struct error *err)
{
	if (!renewal->token)
		return error_set(err, -EACCES,
				 "this node's certificate has expired; restart it with a join token, and it rejoins as "
				 "the same node");
	schema_clear(&identity_schema, &renewal->draft);
	renewal->draft.key = xstrdup(renewal->identity->key);
	string_array_clear(&renewal->addresses);
	ARRAY_EACH(address, addresses)
		ARRAY_PUSH(&renewal->addresses, xstrdup(*address));
	renewal->rejoined = rejoined;
	renewal->data = data;
	struct join_request request = { .name = renewal->identity->name, .description = description, .rejoins = true };
	return join_begin(&(struct joining){ .loop = loop,
					     .addresses = &renewal->addresses,
					     .token = renewal->token,
					     .request = request,
					     .identity = &renewal->draft,
					     .done = on_rejoined,
					     .data = renewal },
			  err);
}
