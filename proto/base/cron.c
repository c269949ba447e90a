#include "proto/base/cron.h"

#include <strings.h>

#include "proto/base/text.h"
#include "proto/base/time_zone.h"
#include "proto/base/units.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
#define END_OF_9999 INT64_C(253402300799)

static const struct cron_field {
	const char *what;
	uint32_t least, most;
	const char *names; /* three letters for each value from `least` on */
} fields[CRON_FIELDS] = {
	{ "minute", 0, 59, "" },
	{ "hour", 0, 23, "" },
	{ "day of the month", 1, 31, "" },
	{ "month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
	{ "day of the week", 0, 7, "sunmontuewedthufrisat" },
};

static bool parse_value(const struct cron_field *field, const char *text, uint32_t *ret)
{
	for (const char *name = field->names; *name && strlen(text) == 3; name += 3) {
		if (strncasecmp(name, text, 3) == 0) {
			*ret = field->least + (uint32_t)(name - field->names) / 3;
			return true;
		}
	}
	struct error ignored;
	return count_parse(text, field->least, field->most, ret, &ignored) == 0;
}

/* Adds the values of *, A or A-B, each perhaps with /STEP. */
static bool add_range(const struct cron_field *field, char *text, uint64_t *values)
{
	char *last = strsep(&text, "/");
	const char *first = strsep(&last, "-");
	uint32_t from = field->least, to = field->most, step = 1;
	struct error ignored;
	if (text && count_parse(text, 1, field->most + 1, &step, &ignored) < 0)
		return false;
	bool is_star = !last && (text_equal(first, "*") || text_equal(first, "?"));
	if (!is_star &&
	    (!parse_value(field, first, &from) || ((last || !text) && !parse_value(field, last ?: first, &to))))
		return false;
	if (field == &fields[CRON_WEEKDAY] && to == 0 && from > 0)
		to = 7; /* as in FRI-SUN */
	for (uint32_t value = from; value <= to; value += step)
		*values |= UINT64_C(1) << value;
	return from <= to;
}

static int parse_field(size_t index, const char *text, struct cron *cron, struct error *err)
{
	const struct cron_field *field = &fields[index];
	AUTO_FREE char *copy = xstrdup(text);
	cron->is_wild[index] = *text == '*' || *text == '?';
	for (char *rest = copy; rest;)
		if (!add_range(field, strsep(&rest, ","), &cron->values[index]))
			return error_set(
				err, -EINVAL,
				"expected the %s to be *, %u to %u, or a list, rising range or step of those, not "
				"\"%.80s\"",
				field->what, field->least, field->most, text);
	return 0;
}

static bool has(const struct cron *cron, size_t field, int value)
{
	return cron->values[field] >> value & 1;
}

/* As crontab(5) has it, a day need match only one of the two fields if neither begins with a star. */
static bool takes_either_day(const struct cron *cron)
{
	return !cron->is_wild[CRON_DAY] && !cron->is_wild[CRON_WEEKDAY];
}

static bool is_ever_due(const struct cron *cron)
{
	static const int lengths[] = { 0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	for (int month = 1; month <= 12; month++)
		if (has(cron, CRON_MONTH, month) && __builtin_ctzll(cron->values[CRON_DAY]) <= lengths[month])
			return true;
	return takes_either_day(cron);
}

static const char *expand_name(const char *text)
{
	static const char *const names[][2] = {
		{ "@yearly", "0 0 1 1 *" }, { "@annually", "0 0 1 1 *" }, { "@monthly", "0 0 1 * *" },
		{ "@weekly", "0 0 * * 0" }, { "@daily", "0 0 * * *" },    { "@midnight", "0 0 * * *" },
		{ "@hourly", "0 * * * *" },
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(text, names[i][0]))
			return names[i][1];
	return text;
}

int cron_parse(const char *text, struct cron *ret, struct error *err)
{
	AUTO(string_array_clear) string_array words = { 0 };
	text_split(expand_name(text_or(text, "")), " \t\n", &words);
	struct cron cron = { 0 };
	if (words.count == 2 && text_equal(words.items[0], "@every")) {
		if (duration_parse(words.items[1], &cron.every_ms, err) < 0 || cron.every_ms < 1000)
			return error_set(err, -EINVAL, "expected @every and a duration of at least 1s, such as 90m");
		*ret = cron;
		return 0;
	}
	if (words.count != CRON_FIELDS)
		return error_set(
			err, -EINVAL,
			"expected five fields (minute, hour, day, month and day of the week), or a name such as "
			"@daily, not \"%.80s\"",
			text_or(text, ""));
	for (size_t i = 0; i < CRON_FIELDS; i++)
		if (parse_field(i, words.items[i], &cron, err) < 0)
			return -EINVAL;
	cron.values[CRON_WEEKDAY] |= has(&cron, CRON_WEEKDAY, 7); /* both 0 and 7 are Sunday */
	if (!is_ever_due(&cron))
		return error_set(err, -EINVAL, "\"%.80s\" is never due, since none of its months has such a day", text);
	*ret = cron;
	return 0;
}

static bool matches_date(const struct cron *cron, const struct tm *date)
{
	bool day = has(cron, CRON_DAY, date->tm_mday), weekday = has(cron, CRON_WEEKDAY, date->tm_wday);
	return has(cron, CRON_MONTH, date->tm_mon + 1) && (takes_either_day(cron) ? day || weekday : day && weekday);
}

/* A reading is what a zone's clocks show, counted in seconds as if it were UTC. This finds the next that matches. */
static time_t next_reading(const struct cron *cron, time_t after)
{
	time_t reading = after - after % MINUTE + MINUTE;
	for (struct tm parts; reading <= END_OF_9999 && gmtime_r(&reading, &parts);) {
		time_t unit = !matches_date(cron, &parts)             ? DAY
			      : !has(cron, CRON_HOUR, parts.tm_hour)  ? HOUR
			      : !has(cron, CRON_MINUTE, parts.tm_min) ? MINUTE
								      : 0;
		if (unit == 0)
			break;
		reading += unit - reading % unit;
	}
	return reading;
}

/* The moment at which the offset changes, between two moments that have different ones. */
static time_t change_between(time_t before, time_t after)
{
	long old_offset = time_zone_offset(before);
	while (after - before > 1) {
		time_t middle = before + (after - before) / 2;
		*(time_zone_offset(middle) == old_offset ? &before : &after) = middle;
	}
	return after;
}

static time_t next_in_local_zone(const struct cron *cron, time_t after)
{
	bool is_fixed = !cron->is_wild[CRON_MINUTE] && !cron->is_wild[CRON_HOUR];
	time_t best = END_OF_9999 + 1;
	/* Begin early enough for the readings that come again if the clocks are about to go back. */
	time_t reading = after + MIN(time_zone_offset(after), time_zone_offset(after + DAY));
	while ((reading = next_reading(cron, reading)) <= END_OF_9999) {
		/* Near a change, a reading may be of either offset: of both if it is repeated, or neither if skipped.
		 */
		long old_offset = time_zone_offset(reading - DAY), new_offset = time_zone_offset(reading + DAY);
		time_t by_old = reading - old_offset, by_new = reading - new_offset;
		if (MIN(by_old, by_new) >= best)
			break;
		bool is_old = time_zone_offset(by_old) == old_offset, is_new = time_zone_offset(by_new) == new_offset;
		time_t first = is_old ? by_old : is_new ? by_new : is_fixed ? change_between(by_new, by_old) : after;
		if (first > after)
			best = MIN(best, first);
		if (is_new && !is_fixed && by_new > after)
			best = MIN(best, by_new);
	}
	return best;
}

uint64_t cron_next(const struct cron *cron, const char *zone, uint64_t after_ms)
{
	if (after_ms / 1000 >= END_OF_9999)
		return UINT64_MAX;
	if (cron->every_ms != 0)
		return after_ms - after_ms % cron->every_ms + cron->every_ms;
	char *previous = time_zone_enter(zone);
	time_t next = next_in_local_zone(cron, (time_t)(after_ms / 1000));
	time_zone_leave(previous);
	return next > END_OF_9999 ? UINT64_MAX : (uint64_t)next * 1000;
}
