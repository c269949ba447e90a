#include "agent/node/pci.h"

#include <ctype.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/placement/topology.h"

enum { NVIDIA_MAJOR = 195 };

enum match_kind { MATCH_ADDRESS, MATCH_ID, MATCH_FUNCTIONS_OF };

struct match {
	enum match_kind kind;
	struct short_text value;
};

static char *attribute(const char *directory, const char *address, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s/%s", directory, address, name);
	return file_read_trimmed(path);
}

bool pci_read_numa(const char *directory, const char *address, int32_t *ret)
{
	AUTO_FREE char *numa = attribute(directory, address, "numa_node");
	AUTO_FREE char *path = xasprintf("%s/%s", directory, address);
	struct error ignored;
	if (integer_parse(text_or(numa, ""), ret, &ignored) < 0 || *ret < 0)
		*ret = UNKNOWN_NUMA;
	return file_exists(path);
}

/* Whether the text matches `shape`, in which each 'h' stands for a hexadecimal digit. */
static bool has_shape(const char *text, const char *shape)
{
	for (; *text && (*shape == 'h' ? isxdigit((unsigned char)*text) : *text == *shape); text++)
		shape++;
	return !*text && !*shape;
}

static bool is_whole_address(const char *text)
{
	return has_shape(text, "hhhh:hh:hh.h") || has_shape(text, "hhhhh:hh:hh.h");
}

/* Lists the PCI devices in the real path of something in sysfs, from its root port down. */
static void list_addresses(const char *path, string_array *ret)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(text_or(real, ""), "/", &parts);
	ARRAY_EACH(part, &parts) {
		/* A device such as Intel's VMD has a root complex of its own beneath it. */
		if (has_shape(*part, "pcihhhhh:hh"))
			string_array_clear(ret);
		if (is_whole_address(*part))
			ARRAY_PUSH(ret, TAKE(*part));
	}
}

void pci_read_place(const char *directory, const char *address, struct device *ret)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, address);
	AUTO(string_array_clear) string_array chain = { 0 };
	list_addresses(path, &chain);
	if (chain.count > 0)
		switches_among(&(string_array){ chain.items, chain.count - 1 }, &ret->switches);
	pci_read_numa(directory, address, &ret->numa);
}

/* Returns the PCI device that something in sysfs belongs to, or NULL. It frees the path. */
static char *address_above(char *path)
{
	AUTO(string_array_clear) string_array chain = { 0 };
	list_addresses(path, &chain);
	free(path);
	return chain.count > 0 ? xstrdup(chain.items[chain.count - 1]) : NULL;
}

/* NVIDIA's driver keeps /dev/nvidiaN out of sysfs. It has a folder in /proc for each GPU, named by its address. */
static char *nvidia_gpu_of(const char *root, unsigned wanted)
{
	AUTO_FREE char *directory = xasprintf("%s/proc/driver/nvidia/gpus", root);
	AUTO(string_array_clear) string_array addresses = { 0 };
	directory_list(directory, &addresses);
	ARRAY_EACH(address, &addresses) {
		AUTO_FREE char *facts = attribute(directory, *address, "information");
		const char *line = strstr(text_or(facts, ""), "Device Minor:");
		if (line && is_whole_address(*address) && strtoul(strchr(line, ':') + 1, NULL, 10) == wanted)
			return TAKE(*address);
	}
	return NULL;
}

static char *first_of_iommu_group(const char *root, const char *group)
{
	AUTO_FREE char *directory = xasprintf("%s/sys/kernel/iommu_groups/%s/devices", root, group);
	AUTO(string_array_clear) string_array addresses = { 0 };
	directory_list(directory, &addresses);
	char **first = NULL;
	ARRAY_EACH(address, &addresses)
		if (is_whole_address(*address) && (!first || strcmp(*address, *first) < 0))
			first = address;
	return first ? TAKE(*first) : NULL;
}

char *pci_behind_node(const char *root, const char *path, mode_t mode, dev_t number)
{
	char *address = address_above(
		xasprintf("%s/sys/dev/%s/%u:%u", root, S_ISBLK(mode) ? "block" : "char", major(number), minor(number)));
	if (!address && S_ISCHR(mode) && major(number) == NVIDIA_MAJOR)
		return nvidia_gpu_of(root, minor(number));
	const char *group = text_after(path, "/dev/vfio/");
	return !address && group ? first_of_iommu_group(root, group) : address;
}

char *pci_behind_link(const char *root, const char *name)
{
	return address_above(xasprintf("%s/sys/class/net/%s", root, name));
}

/* Reads one device. A virtual function may have its parent's ids, so it is recognised by its physfn link. */
static void read_device(const char *directory, const char *address, struct device *ret)
{
	AUTO_FREE char *vendor = attribute(directory, address, "vendor");
	AUTO_FREE char *model = attribute(directory, address, "device");
	AUTO_FREE char *functions = attribute(directory, address, "sriov_totalvfs");
	AUTO_FREE char *link = xasprintf("%s/%s/physfn", directory, address);
	char target[PATH_MAX] = "";
	ret->address = xstrdup(address);
	ret->id = xasprintf("%s:%s", text_or(text_after(text_or(vendor, ""), "0x"), ""),
			    text_or(text_after(text_or(model, ""), "0x"), ""));
	pci_read_place(directory, address, ret);
	if (readlink(link, target, sizeof(target) - 1) > 0)
		ret->physical_function = xstrdup(basename(target));
	ret->sriov = ret->physical_function ? SRIOV_VIRTUAL : functions ? SRIOV_PHYSICAL : SRIOV_NONE;
}

static int parse_match(const char *text, struct match *ret, struct error *err)
{
	const char *of_function = text_after(text, "vfs:"), *value = of_function ? of_function : text;
	bool is_short = has_shape(value, "hh:hh.h"), is_address = is_short || is_whole_address(value);
	if (!is_address && (of_function || !has_shape(value, "hhhh:hhhh")))
		return error_set(
			err, -EINVAL,
			"expected a PCI address such as 0000:3b:00.1, VENDOR:DEVICE such as 8086:154c, or vfs:ADDRESS");
	ret->kind = of_function ? MATCH_FUNCTIONS_OF : is_address ? MATCH_ADDRESS : MATCH_ID;
	snprintf(ret->value.text, sizeof(ret->value.text), "%s%s", is_short ? "0000:" : "", value);
	text_to_lower(ret->value.text);
	return 0;
}

static bool matches(const struct match *match, const struct device *device)
{
	return text_equal(match->value.text, match->kind == MATCH_ADDRESS ? device->address
					     : match->kind == MATCH_ID    ? device->id
									  : device->physical_function);
}

/* Returns -ENODEV if the devices may yet come, as virtual functions often do after the agent has started. */
static int explain_no_match(const struct match *match, const device_array *all, struct error *err)
{
	const struct device *named = device_find(all, match->value.text);
	if (!named)
		return error_set(err, -ENODEV, "this machine has no PCI device %s", match->value.text);
	if (named->sriov != SRIOV_PHYSICAL)
		return error_set(err, -EINVAL, "%s is not an SR-IOV physical function", named->address);
	return error_set(err, -ENODEV, "%s has no virtual functions; write how many to its sriov_numvfs",
			 named->address);
}

static int offer_matches(const char *offer, const device_array *all, bool is_lenient, device_array *ret,
			 struct error *err)
{
	AUTO_FREE char *resource = xstrndup(offer, strcspn(offer, "="));
	struct match match;
	if (!strchr(offer, '=') || !text_is_utf8(offer, strlen(offer)))
		return error_set(err, -EINVAL, "expected RESOURCE=MATCH");
	if (resource_kind_check(resource, err) < 0 || parse_match(offer + strlen(resource) + 1, &match, err) < 0)
		return -EINVAL;
	bool found = false;
	ARRAY_EACH(device, all) {
		if (!matches(&match, device))
			continue;
		found = true;
		const struct device *earlier = device_find(ret, device->address);
		if (earlier && !text_equal(earlier->resource, resource) && !is_lenient)
			return error_set(err, -EINVAL, "%s is offered as %.80s already", device->address,
					 earlier->resource);
		struct device offered = *device;
		offered.resource = resource;
		if (!earlier)
			schema_copy(&device_schema, ARRAY_ADD(ret), &offered);
	}
	return found ? 0 : explain_no_match(&match, all, err);
}

static int compare_addresses(const void *a, const void *b)
{
	return strcmp(((const struct device *)a)->address, ((const struct device *)b)->address);
}

int pci_offer(const char *directory, const string_array *offers, bool is_lenient, device_array *ret,
	      struct buffer *missing, struct error *err)
{
	AUTO(string_array_clear) string_array addresses = { 0 };
	AUTO_ARRAY device_array all = { 0 };
	if (offers->count > 0)
		directory_list(directory, &addresses);
	ARRAY_EACH(address, &addresses)
		read_device(directory, *address, ARRAY_ADD(&all));
	int r = 0;
	for (size_t i = 0; r == 0 && i < offers->count; i++) {
		r = offer_matches(offers->items[i], &all, is_lenient, ret, err);
		if (r < 0)
			error_format_prefix(err, "--device %.120s", offers->items[i]);
		if (r == -ENODEV || (r < 0 && is_lenient)) {
			buffer_separate(missing, "; ");
			buffer_add_text(missing, err->message);
			r = 0;
		}
	}
	ARRAY_SORT(ret, compare_addresses);
	ARRAY_EACH(device, &all)
		schema_clear(&device_schema, device);
	return r;
}
