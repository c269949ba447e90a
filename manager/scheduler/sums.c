#include "manager/scheduler/sums.h"

struct sums sums_open(struct round *round, const int *domain_of, size_t domain_count)
{
	ARRAY_EACH(spare, &round->spare_sums) {
		if (spare->count == domain_count) {
			struct sums sums = { domain_of, *spare };
			*spare = round->spare_sums.items[--round->spare_sums.count];
			return sums;
		}
	}
	return (struct sums){ domain_of, { xcalloc(domain_count, sizeof(struct domain_sum)), domain_count } };
}

void sums_close(struct round *round, struct sums *sums)
{
	ARRAY_EACH(candidate, &sums->touched)
		sums->table.items[sums->domain_of[(*candidate)->index]] = (struct domain_sum){ 0 };
	ARRAY_PUSH(&round->spare_sums, sums->table);
	array_clear(&sums->touched);
}

void sums_add(struct sums *sums, const struct candidate_node *candidate, int64_t amount)
{
	if (amount == 0)
		return;
	struct domain_sum *sum = &sums->table.items[sums->domain_of[candidate->index]];
	if (!sum->is_touched)
		ARRAY_PUSH(&sums->touched, (struct candidate_node *)candidate);
	*sum = (struct domain_sum){ sum->value + amount, true };
}
