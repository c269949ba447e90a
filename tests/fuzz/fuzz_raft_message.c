/* Raft's messages and configurations, up to the form in which libraft gets them. */
#include "store/raft/configuration.h"
#include "store/raft/message.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct bytes input)
{
	configuration_has_sole_voter(input, 1);
	SCOPED(peer_message, message);
	struct error err;
	if (message_decode(input, &message, &err) < 0 || message.kind > MESSAGE_TIMEOUT_NOW)
		return;
	fuzz_check_round_trip(&peer_message_schema, &message);
	struct raft_message converted = message_to_raft(&message, 1);
	struct peer_message back = message_from_raft(&converted, SIZE_MAX);
	assert(back.kind == message.kind && back.term == message.term);
	assert(back.kind != MESSAGE_APPEND || back.entries.count == message.entries.count);
	array_clear(&back.entries);
	bytes_clear(&back.configuration);
	if (message.kind == MESSAGE_APPEND && converted.append_entries.entries) {
		raft_free(converted.append_entries.entries[0].batch);
		raft_free(converted.append_entries.entries);
	} else if (message.kind == MESSAGE_SNAPSHOT) {
		raft_free(converted.install_snapshot.data.base);
		raft_configuration_close(&converted.install_snapshot.conf);
	}
}

void fuzz_begin(void)
{
	struct raft_server servers[] = { { 1, "m1:1", RAFT_VOTER }, { 2, "m2:1", RAFT_STANDBY } };
	AUTO(bytes_clear) struct bytes members = configuration_encode(&(struct raft_configuration){ servers, 2 });
	struct log_entry entries[] = { { 1, RAFT_CHANGE, members }, { 2, RAFT_COMMAND, { (uint8_t *)"entry", 5 } } };
	fuzz_seed(members);
	for (uint32_t kind = MESSAGE_APPEND; kind <= MESSAGE_CHUNK; kind++) {
		struct peer_message message = { .kind = kind,
						.term = 2,
						.index = 5,
						.index_term = 1,
						.commit = 4,
						.entries = { entries, COUNT_OF(entries) },
						.configuration = members,
						.digest = { 2, 9, 7 } };
		AUTO_BUFFER struct buffer packed = { 0 };
		schema_pack(&peer_message_schema, &message, &packed);
		fuzz_seed(buffer_view(&packed));
	}
}
