#include "store/raft/configuration.h"

#include <endian.h>

#include "proto/model/cluster.h"

/* The encoding is a version byte and a count, then for each server its id, its address with a NUL, and a role byte. */
enum { ENCODING_VERSION = 1, NUMBER_SIZE = 8 };

struct bytes configuration_encode(const struct raft_configuration *configuration)
{
	struct raft_buffer encoded;
	int r = raft_configuration_encode(configuration, &encoded);
	assert(r == 0);
	return (struct bytes){ encoded.base, encoded.len };
}

static uint64_t load_little_endian(const uint8_t *at)
{
	uint64_t value;
	memcpy(&value, at, sizeof(value));
	return le64toh(value);
}

static bool decode_servers(struct bytes encoded, struct raft_configuration *into)
{
	if (encoded.size < 1 + NUMBER_SIZE || encoded.data[0] != ENCODING_VERSION)
		return false;
	uint64_t count = load_little_endian(encoded.data + 1);
	if (count == 0 || count > (uint64_t)2 * MOST_MANAGERS)
		return false;
	const uint8_t *at = encoded.data + 1 + NUMBER_SIZE, *end = encoded.data + encoded.size;
	for (; count > 0; count--) {
		if (end - at < NUMBER_SIZE + 2)
			return false;
		uint64_t id = load_little_endian(at);
		const uint8_t *address = at + NUMBER_SIZE, *nul = memchr(address, 0, (size_t)(end - 1 - address));
		if (id == 0 || !nul || raft_configuration_add(into, id, (const char *)address, nul[1]) != 0)
			return false;
		at = nul + 2;
	}
	return true;
}

bool configuration_decode(struct bytes encoded, struct raft_configuration *ret)
{
	raft_configuration_init(ret);
	if (decode_servers(encoded, ret))
		return true;
	raft_configuration_close(ret);
	raft_configuration_init(ret);
	return false;
}

bool configuration_is_valid(struct bytes encoded)
{
	struct raft_configuration decoded;
	bool valid = configuration_decode(encoded, &decoded);
	raft_configuration_close(&decoded);
	return valid;
}

bool configuration_has_sole_voter(struct bytes encoded, uint64_t id)
{
	struct raft_configuration decoded;
	configuration_decode(encoded, &decoded);
	unsigned voters = 0;
	bool votes = false;
	for (unsigned i = 0; i < decoded.n; i++) {
		voters += decoded.servers[i].role == RAFT_VOTER;
		votes |= decoded.servers[i].role == RAFT_VOTER && decoded.servers[i].id == id;
	}
	raft_configuration_close(&decoded);
	return votes && voters == 1;
}
