#include "process/choice.h"

void choice_fini(struct process_choice *choice)
{
    vec_fini(&choice->names);
    vec_fini(&choice->paths);
    vec_fini(&choice->uids);
    vec_fini(&choice->environment);
}
