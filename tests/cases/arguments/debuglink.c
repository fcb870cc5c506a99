// A stripped program whose symbols and DWARF are in the file named by .gnu_debuglink.
// build: {cc} {opt} -g {src} -o {out}
// build: objcopy --only-keep-debug {out} {out}.debug
// build: objcopy --strip-all --add-gnu-debuglink={out}.debug {out}
// trace: move label
// call: move {"p": {"x": 1, "y": 2.5}, "by": -3} -> {"x": -2, "y": -0.5}
// call: label {"mode": "WRITE", "name": "log"} -> "og"
#include "debug_forms.h"
