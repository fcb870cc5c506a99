// The unwinder is linked in and has no symbols.
// build: g++ {variant} -O2 -g {src} -o {out}
// build: strip --keep-symbol=thrower --keep-symbol=guarded --keep-symbol=catcher {out}
// variant: static-libgcc -static-libgcc -static-libstdc++
// variant: static -static
// variant: static-pie -static-pie
// trace: thrower guarded catcher
// expect: thrower calls=200 returns=100
// expect: guarded calls=200 returns=100
// expect: catcher calls=200 returns=200
#include "unwinders.hpp"
