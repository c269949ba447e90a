#include "manager/docker/spec/write.h"

#include <xxhash.h>

#include "manager/docker/emit.h"
#include "manager/docker/spec/members.h"
#include "proto/base/text.h"
#include "proto/stack/service_source.h"

const char *const docker_mode_keys[] = { [MODE_REPLICATED] = "Replicated",
					 [MODE_GLOBAL] = "Global",
					 [MODE_REPLICATED_JOB] = "ReplicatedJob",
					 [MODE_GLOBAL_JOB] = "GlobalJob" };

const label_array *version_service_labels(const struct service_version *version)
{
	return version->label_sets ? &version->label_sets->service : &version->spec.labels;
}

static uint64_t fingerprint_of(const struct member *member, const struct spec_view *view, struct buffer *scratch)
{
	struct spec_view plain = { view->state, view->service, view->version, .is_for_fingerprint = true };
	emit_object(scratch, NULL);
	size_t start = scratch->size;
	member->write(scratch, member->name, &plain);
	return XXH3_64bits(scratch->data + start, scratch->size - start);
}

/* Returns the member as the client posted it, if that still holds. It uses `out` for scratch, and restores it. */
static const struct posted_member *posted_form(const struct member *member, const struct spec_view *view,
					       struct buffer *out)
{
	const struct docker_record *record = view->version->docker;
	if (!record || member->is_exact)
		return NULL;
	ARRAY_EACH(posted, &record->members) {
		if (strcmp(posted->name, member->recorded_as ?: member->name) != 0)
			continue;
		size_t size = out->size;
		uint64_t fingerprint = fingerprint_of(member, view, out);
		buffer_truncate(out, size);
		return fingerprint == posted->fingerprint ? posted : NULL;
	}
	return NULL;
}

/* The member in our own form, or NULL if it is empty. */
static json_t *our_form(const struct member *member, const struct spec_view *view)
{
	AUTO_BUFFER struct buffer text = { 0 };
	emit_object(&text, NULL);
	member->write(&text, member->name, view);
	emit_object_end(&text);
	json_auto_t *object = json_loads(buffer_text(&text), 0, NULL);
	return json_incref(json_object_get(object, member->name));
}

static char *dump_member(const json_t *value)
{
	return must_have(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
}

/* Defaults fill only the gaps in what was posted, since docker-py posts this back with every update. */
static void write_with_defaults(struct buffer *out, const struct member *member, const struct spec_view *view,
				const char *posted_text)
{
	json_auto_t *ours = our_form(member, view);
	json_auto_t *posted = posted_text ? json_loads(posted_text, JSON_DECODE_ANY, NULL) : NULL;
	if (json_is_object(posted))
		json_object_update_missing(posted, ours);
	AUTO_FREE char *text = dump_member(posted ?: ours);
	emit_raw(out, member->name, text);
}

static void write_members(struct buffer *out, const struct member *members, const struct spec_view *view)
{
	for (const struct member *member = members; member->name; member++) {
		if (view->hides_secrets && !member->is_public)
			continue;
		const struct posted_member *posted = posted_form(member, view, out);
		if (!posted)
			member->write(out, member->name, view);
		else if (member->has_defaults && view->inserts_defaults)
			write_with_defaults(out, member, view, posted->json);
		else if (posted->json)
			emit_raw(out, member->name, posted->json);
	}
}

void task_template_write(struct buffer *out, const char *key, const struct spec_view *view)
{
	emit_object(out, key);
	emit_object(out, "ContainerSpec");
	write_members(out, container_members, view);
	emit_object_end(out);
	write_members(out, task_members, view);
	emit_object_end(out);
}

void endpoint_spec_write(struct buffer *out, const char *key, const struct spec_view *view)
{
	emit_object(out, key);
	write_members(out, endpoint_members, view);
	emit_object_end(out);
}

void spec_write(struct buffer *out, const char *key, const struct spec_view *view)
{
	emit_object(out, key);
	write_members(out, service_members, view);
	task_template_write(out, "TaskTemplate", view);
	endpoint_spec_write(out, "EndpointSpec", view);
	emit_object_end(out);
}

static bool is_written_as(const struct member *member, const struct spec_view *view, const json_t *posted)
{
	json_auto_t *ours = our_form(member, view);
	return ours == posted || json_equal(ours, posted);
}

static void record_members(const struct member *members, const struct spec_view *view, json_t *object,
			   struct docker_record *record)
{
	for (const struct member *member = members; member->name; member++) {
		const json_t *posted = json_object_get(object, member->name);
		if (member->is_exact || is_written_as(member, view, posted))
			continue;
		AUTO_BUFFER struct buffer scratch = { 0 };
		*ARRAY_ADD(&record->members) = (struct posted_member){
			xstrdup(member->recorded_as ?: member->name),
			posted ? dump_member(posted) : NULL,
			fingerprint_of(member, view, &scratch),
		};
	}
}

void spec_record_posted(const struct spec_view *view, json_t *posted, struct docker_record *record)
{
	record_members(service_members, view, posted, record);
	record_members(task_members, view, value_at(posted, "TaskTemplate"), record);
	record_members(container_members, view, value_at(posted, "TaskTemplate.ContainerSpec"), record);
	record_members(endpoint_members, view, value_at(posted, "EndpointSpec"), record);
}
