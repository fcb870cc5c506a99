#include "arch/x86_64/reference_index.h"

void reference_index_free(struct reference_index *references)
{
    if (!references)
        return;
    vec_fini(&references->far);
    free(references->buckets);
    marks_fini(&references->starts);
    marks_fini(&references->called);
    marks_fini(&references->pinned);
    marks_fini(&references->cases);
    marks_fini(&references->table_loops);
    marks_fini(&references->immediates);
    free(references);
}
