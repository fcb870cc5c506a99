// DWARF 5 in compressed debug sections.
// build: {cc} {opt} -g -gdwarf-5 -gz {src} -o {out}
// trace: move label
// call: move {"p": {"x": 1, "y": 2.5}, "by": -3} -> {"x": -2, "y": -0.5}
// call: label {"mode": "WRITE", "name": "log"} -> "og"
#include "debug_forms.h"
