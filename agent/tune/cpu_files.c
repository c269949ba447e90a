#include "agent/tune/cpu_files.h"

#include "proto/base/buffer.h"
#include "proto/base/files.h"

hwloc_bitmap_t cpus_that_are(const char *name)
{
	AUTO_FREE char *list = file_read_trimmed_in("/sys/devices/system/cpu", name);
	return cpuset_of(list);
}

hwloc_bitmap_t cpu_mask_parse(const char *text)
{
	hwloc_bitmap_t cpus = cpuset_new();
	if (text && *text && hwloc_bitmap_sscanf(cpus, text) < 0)
		hwloc_bitmap_zero(cpus);
	return cpus;
}

/* hwloc's own form has "0x" and empty words, which the kernel refuses. */
char *cpu_mask_text(hwloc_const_bitmap_t cpus)
{
	struct buffer text = { 0 };
	for (int word = MAX(hwloc_bitmap_last(cpus), 0) / 32; word >= 0; word--) {
		uint32_t bits = 0;
		for (unsigned bit = 0; bit < 32; bit++)
			bits |= (uint32_t)hwloc_bitmap_isset(cpus, (unsigned)word * 32 + bit) << bit;
		buffer_printf(&text, text.size > 0 ? ",%08x" : "%x", bits);
	}
	return buffer_take_text(&text);
}

char *cpuset_effective(const char *directory)
{
	return file_read_trimmed_in(directory, "cpuset.cpus.effective")
		       ?: file_read_trimmed_in(directory, "cpuset.effective_cpus");
}
