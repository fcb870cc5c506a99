// Times the probes that generated code records alone, which have no instruction to spare for timing
// themselves. It starts an agent in the tracer's own process, and calls arch/stub_trial.h there.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What one event costs at this moment, or else, if the host lets the tracer run no such code,
// one reading of the clock. A call takes some microseconds, and the first a few hundred. One thread
// alone may call it, always with the same argument. The agent's memory stays for the life of the
// process.
uint64_t probe_timer_measure_ns(bool uses_counter);
