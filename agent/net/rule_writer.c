#include "agent/net/rule_writer.h"

/* The generation of a namespace that has never had rules, and so has no translated flows. */
enum { FIRST_GENERATION = 1 };

void rule_writer_start(struct rule_writer *writer, uv_loop_t *loop, int router, struct scripts *scripts, bool is_whole)
{
	writer->is_whole = is_whole;
	ARRAY_EACH(address, &scripts->dropped)
		ARRAY_PUSH(&writer->dropped, *address);
	ARRAY_EACH(address, &scripts->dropped_for_udp)
		ARRAY_PUSH(&writer->dropped_for_udp, *address);
	if (scripts->router.size > 0)
		nft_job_start(&writer->nft, loop, router, buffer_take_text(&scripts->router));
}

static void note_generation(struct rule_writer *writer)
{
	const struct nft_job *nft = &writer->nft;
	if (writer->is_whole)
		writer->has_seen_other_writer = false;
	else if (nft->generation_before != writer->generation)
		writer->has_seen_other_writer = true;
	writer->has_seen_other_writer |= nft->generation_after - nft->generation_before > 1;
	writer->generation = nft->generation_after;
}

static void queue_purges(struct rule_writer *writer, uint64_t now_ms)
{
	struct conntrack_job *job = &writer->conntrack;
	if (writer->is_whole && writer->nft.generation_before != FIRST_GENERATION)
		writer->udp_targets_whole_ms = now_ms + UDP_TARGET_TIMEOUT_S * UINT64_C(1000);
	ARRAY_EACH(address, &writer->dropped)
		ARRAY_PUSH(&job->waiting, *address);
	ARRAY_EACH(address, &writer->dropped_for_udp)
		ARRAY_PUSH(now_ms < writer->udp_targets_whole_ms ? &job->waiting : &job->waiting_for_udp, *address);
	array_clear(&writer->dropped);
	array_clear(&writer->dropped_for_udp);
}

int rule_writer_step(struct rule_writer *writer, uv_loop_t *loop, int router, struct error *err)
{
	bool was_idle = rule_writer_is_idle(writer);
	int r = nft_job_finish(&writer->nft, err);
	if (r == 0 && !was_idle) {
		note_generation(writer);
		queue_purges(writer, uv_now(loop));
	}
	if (router >= 0)
		conntrack_job_step(&writer->conntrack, loop, router);
	return r;
}

bool rule_writer_is_idle(const struct rule_writer *writer)
{
	return nft_job_is_idle(&writer->nft);
}

bool rule_writer_was_overruled(const struct rule_writer *writer, int router)
{
	return writer->has_seen_other_writer ||
	       (rule_writer_is_idle(writer) && nft_generation(router) != writer->generation);
}

void rule_writer_close(struct rule_writer *writer)
{
	nft_job_close(&writer->nft);
	conntrack_job_close(&writer->conntrack);
	array_clear(&writer->dropped);
	array_clear(&writer->dropped_for_udp);
}
