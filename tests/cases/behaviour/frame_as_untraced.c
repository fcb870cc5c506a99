// An unwinder finds each frame where it is untraced, also across a tail call that the thunk follows.
// build: cc -O2 -g {src} -o {out}
// trace: plain diverted
// expect: plain calls=1 returns=1
// expect: diverted calls=1 returns=1 left_by_jump=0
#include "../case.h"

#include <unwind.h>

static char *stack_pointer;
static int sightings;

int main(void);

static _Unwind_Reason_Code look(struct _Unwind_Context *context, void *unused)
{
    if (_Unwind_GetRegionStart(context) == (_Unwind_Ptr)main) {
        CHECK((char *)_Unwind_GetCFA(context) == stack_pointer);
        sightings++;
    }
    return _URC_NO_REASON;
}

static KEEP int walk(void)
{
    return _Unwind_Backtrace(look, NULL) + 1;
}

TRACED int plain(void)
{
    return walk() + 1;
}

TRACED int diverted(void)
{
    JUMP_TO(walk);
}

int main(void)
{
    __asm__ volatile("mov %%rsp, %0" : "=m"(stack_pointer));
    plain();
    diverted();
    CHECK(sightings == 2);
}
