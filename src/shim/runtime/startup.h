// Fills in what a shim knows of its process, and starts the output. The C library may not have
// started yet; what needs it waits for constructor.c.
#pragma once

// Calls may come before the shim's constructor, so this can be called at any time, and often.
void startup_run(void);
