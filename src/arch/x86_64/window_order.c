#include "arch/x86_64/windows.h"

static uint32_t after(uint32_t phase)
{
    return phase == NO_PHASE ? NO_PHASE : phase + 1;
}

void windows_start_ordering(struct windows *windows)
{
    windows->visit++;
}

uint32_t island_phase(struct windows *windows, struct island island)
{
    return island.donor ? after(window_phase(windows, windows_at(windows, island.donor))) : 0;
}

uint32_t redirect_phase(struct windows *windows, const struct redirect *redirect)
{
    return redirect->island.address ? after(island_phase(windows, redirect->island)) : 0;
}

uint32_t window_phase(struct windows *windows, struct window *window)
{
    if (window->visit == windows->visit)
        return window->phase;
    window->visit = windows->visit;
    window->phase = NO_PHASE; // what a cycle finds

    uint32_t phase = window->island.address ? after(island_phase(windows, window->island)) : 0;
    for (size_t i = 0; i < window->intruder_count; i++) {
        struct window *holder = windows_at(windows, window->intruders[i]);
        const struct redirect *redirect = map_get(&windows->redirects, window->intruders[i]);
        uint32_t earlier = 0;
        if (holder && holder != window)
            earlier = after(window_phase(windows, holder));
        else if (!holder && redirect)
            earlier = after(redirect_phase(windows, redirect));
        phase = earlier > phase ? earlier : phase;
    }
    return window->phase = phase;
}
