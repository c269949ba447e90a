/* Gathers changes to the elements of one nftables map or set. A command for each would take `nft` far longer. */
#pragma once

#include "proto/base/buffer.h"

struct map_edit {
	const char *table, *map; /* the table with its family, such as "ip paddock" */
	struct element_list {
		struct buffer text;
		size_t count;
	} deleted, added;
};

void map_edit_delete(struct map_edit *edit, const char *key_format, ...) PRINTF_LIKE(2, 3);
void map_edit_add(struct map_edit *edit, const char *element_format, ...) PRINTF_LIKE(2, 3);
/* Writes the commands and frees the edit. Deletions come first, so a key that is deleted and added gets a new value. */
void map_edit_finish(struct map_edit *edit, struct buffer *out);
