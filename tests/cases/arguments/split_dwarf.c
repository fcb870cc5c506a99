// Debug information left in a .dwo file beside the object file.
// build: {cc} {opt} -g -gsplit-dwarf -c {src} -o {dir}/split_dwarf.o
// build: {cc} {dir}/split_dwarf.o -o {out}
// trace: move label
// call: move {"p": {"x": 1, "y": 2.5}, "by": -3} -> {"x": -2, "y": -0.5}
// call: label {"mode": "WRITE", "name": "log"} -> "og"
#include "debug_forms.h"
