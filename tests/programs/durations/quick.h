// Each of these takes the time at which its caller began the call.
#pragma once

enum { LONG_TEXT_BYTES = 8000 };

long plain(long began_ns);
long takes_texts(long began_ns, const char *one, const char *other);
const char *gives_text(long began_ns);
long jumps(long began_ns); // only the thunk can see it return

// Fills the text that gives_text() gives.
const char *make_text(void);
