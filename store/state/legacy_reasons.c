#include "store/state/legacy_reasons.h"

#include "proto/base/text.h"

/* These are part of format 1, and must never change. */
static const char *const prefixes[] = {
	[REASON_NEVER_FITS] = "no node could ever fit it",
	[REASON_STOPPED_FIRST] = "stopped first, as its successor was blocked: ",
};

enum task_reason legacy_reason_of(const char *message)
{
	for (size_t reason = REASON_NONE + 1; message && reason < COUNT_OF(prefixes); reason++)
		if (text_after(message, prefixes[reason]))
			return reason;
	const char *node = message ? text_after(message, "its node ") : NULL;
	return node && text_equal(strchr(node, ' '), " is down") ? REASON_NODE_DOWN : REASON_NONE;
}

void legacy_reason_mark(char **message, enum task_reason reason)
{
	if (reason == REASON_NONE || reason >= COUNT_OF(prefixes) || legacy_reason_of(*message) == reason)
		return;
	AUTO_FREE char *plain = *message;
	*message = xasprintf("%s%s%s", prefixes[reason], reason == REASON_NEVER_FITS ? ": " : "", text_or(plain, ""));
}
