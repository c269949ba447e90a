/* A disk in memory, whose jobs finish when the simulation says so. */
#pragma once

#include "store/log/disk.h"

struct model_disk {
	struct disk disk;
	struct disk_image durable;
	struct disk_job *pending;
};

void model_disk_init(struct model_disk *disk);
/* Reports the oldest pending job done. In a crash it may not have become durable. */
void model_disk_finish(struct model_disk *disk, bool durably);
/* 0 if the entry is not there, or was compacted. */
uint64_t model_disk_term_at(const struct model_disk *disk, uint64_t index);
