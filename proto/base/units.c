#include "proto/base/units.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "proto/base/text.h"

#define DIGITS "0123456789"
/* These limits are far above any machine, and low enough that sums over many tasks do not overflow unnoticed. */
#define LARGEST_SIZE (UINT64_C(1) << 50)
#define LONGEST_DURATION_MS (UINT64_C(3650) * 24 * 3600 * 1000)
#define MOST_CPUS 65536

bool digits_parse(const char *text, uint64_t *ret)
{
	errno = 0;
	*ret = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, DIGITS)] && errno == 0;
}

int count_parse(const char *text, uint32_t least, uint32_t most, uint32_t *ret, struct error *err)
{
	uint64_t value;
	if (!digits_parse(text, &value) || value < least || value > most)
		return error_set(err, -EINVAL, "expected a whole number from %u to %u, not \"%.80s\"", least, most,
				 text);
	*ret = (uint32_t)value;
	return 0;
}

int integer_parse(const char *text, int32_t *ret, struct error *err)
{
	uint32_t size;
	if (count_parse(text + (*text == '-'), 0, INT32_MAX, &size, err) < 0)
		return error_set(err, -EINVAL, "expected a whole number from -%d to %d, not \"%.80s\"", INT32_MAX,
				 INT32_MAX, text);
	*ret = *text == '-' ? -(int32_t)size : (int32_t)size;
	return 0;
}

/* Reads digits with an optional fraction. Unlike strtod it takes no sign, exponent or locale. */
static bool take_decimal(const char **text, double *ret)
{
	double value = 0, divisor = 1;
	size_t digits = 0;
	const char *at = *text;
	for (; isdigit((unsigned char)*at); at++, digits++)
		value = value * 10 + (*at - '0');
	if (*at == '.') {
		for (at++; isdigit((unsigned char)*at); at++, digits++) {
			value = value * 10 + (*at - '0');
			divisor *= 10;
		}
	}
	*text = at;
	*ret = value / divisor;
	return digits > 0 && digits < 40;
}

int size_parse(const char *text, uint64_t *ret_bytes, struct error *err)
{
	static const char prefixes[] = "kmgtp";
	const char *at = text;
	double value;
	bool valid = take_decimal(&at, &value);
	at += *at == ' ';
	const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;
	if (prefix) {
		value *= (double)(KIB << (10 * (prefix - prefixes)));
		at += tolower((unsigned char)at[1]) == 'i' ? 2 : 1;
	}
	at += tolower((unsigned char)*at) == 'b';
	if (!valid || *at || value > (double)LARGEST_SIZE)
		return error_set(err, -EINVAL, "expected a size such as 512M or 1.5G, not \"%.80s\"", text);
	*ret_bytes = (uint64_t)value;
	return 0;
}

static bool take_duration_unit(const char **text, double *ret_ms)
{
	static const struct {
		const char *name;
		double ms;
	} units[] = { { "ns", 1e-6 }, { "us", 1e-3 }, { "µs", 1e-3 }, { "ms", 1 },
		      { "s", 1e3 },   { "m", 6e4 },   { "h", 3.6e6 } };
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		const char *rest = text_after(*text, units[i].name);
		if (rest) {
			*text = rest;
			*ret_ms = units[i].ms;
			return true;
		}
	}
	return false;
}

int duration_parse(const char *text, uint64_t *ret_ms, struct error *err)
{
	double total = 0;
	bool valid = *text != '\0';
	for (const char *at = text_equal(text, "0") ? "" : text; valid && *at;) {
		double value, unit = 0;
		valid = take_decimal(&at, &value) && take_duration_unit(&at, &unit);
		total += value * unit;
	}
	if (!valid || total > (double)LONGEST_DURATION_MS)
		return error_set(err, -EINVAL, "expected a duration such as 10s, 1m30s or 250ms, not \"%.80s\"", text);
	*ret_ms = (uint64_t)(total + 0.5);
	return 0;
}

int cpus_parse(const char *text, uint64_t *ret_nano, struct error *err)
{
	const char *at = text;
	double value;
	if (!take_decimal(&at, &value) || *at || value > MOST_CPUS)
		return error_set(err, -EINVAL, "expected a number of CPUs such as 2 or 0.5, not \"%.80s\"", text);
	*ret_nano = (uint64_t)(value * (double)NANO_PER_CPU + 0.5);
	return 0;
}

int bool_parse(const char *text, bool *ret, struct error *err)
{
	static const char *const pairs[] = { "false", "true", "no", "yes", "off", "on", "n", "y" };
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		if (strcasecmp(text, pairs[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "expected true or false, not \"%.80s\"", text);
}

/* Reads RTMIN[+N] or RTMAX[-N]. They are numbered as in Docker and glibc, whatever the task's own libc does. */
static bool realtime_signal_parse(const char *name, int *ret)
{
	bool counts_up = strncasecmp(name, "RTMIN", 5) == 0;
	if (!counts_up && strncasecmp(name, "RTMAX", 5) != 0)
		return false;
	uint32_t offset = 0;
	struct error ignored;
	if (name[5] && (name[5] != (counts_up ? '+' : '-') ||
			count_parse(name + 6, 0, (uint32_t)(SIGRTMAX - SIGRTMIN), &offset, &ignored) < 0))
		return false;
	*ret = counts_up ? SIGRTMIN + (int)offset : SIGRTMAX - (int)offset;
	return true;
}

int signal_parse(const char *text, int *ret, struct error *err)
{
	uint32_t given;
	if (count_parse(text, 1, NSIG - 1, &given, err) == 0) {
		*ret = (int)given;
		return 0;
	}
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	for (int number = 1; number < NSIG; number++) {
		if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0) {
			*ret = number;
			return 0;
		}
	}
	if (realtime_signal_parse(name, ret))
		return 0;
	return error_set(err, -EINVAL, "expected a signal such as SIGTERM or 15, not \"%.80s\"", text);
}

struct short_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1024; unit++)
		value /= 1024;
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%.4g %s", value, units[unit]);
	return out;
}

struct short_text duration_text(uint64_t ms)
{
	struct short_text out;
	unsigned hours = (unsigned)(ms / 3600000), minutes = (unsigned)(ms / 60000 % 60);
	double seconds = (double)(ms % 60000) / 1000;
	if (hours > 0)
		snprintf(out.text, sizeof(out.text), "%uh%um%gs", hours, minutes, seconds);
	else if (minutes > 0)
		snprintf(out.text, sizeof(out.text), "%um%gs", minutes, seconds);
	else if (ms == 0 || ms >= 1000)
		snprintf(out.text, sizeof(out.text), "%gs", seconds);
	else
		snprintf(out.text, sizeof(out.text), "%ums", (unsigned)ms);
	return out;
}

struct short_text cpus_text(uint64_t nano)
{
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%.9g", (double)nano / (double)NANO_PER_CPU);
	return out;
}

struct short_text signal_text(int number)
{
	struct short_text out;
	if (sigabbrev_np(number))
		snprintf(out.text, sizeof(out.text), "SIG%s", sigabbrev_np(number));
	else
		snprintf(out.text, sizeof(out.text), "signal %d", number);
	return out;
}
