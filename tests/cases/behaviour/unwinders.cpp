// Exceptions pass through traced frames whichever unwinder the program brings.
// build: {variant} -O2 -g {src} -o {out}
// variant: static-libgcc g++ -static-libgcc -static-libstdc++
// variant: llvm clang++ -stdlib=libc++ -rtlib=compiler-rt -unwindlib=libunwind
// variant: llvm-archive clang++ -stdlib=libc++ -static-libstdc++ -rtlib=compiler-rt -unwindlib=libunwind -static-libgcc
// variant: libunwind8 g++ -Wl,--no-as-needed -l:libunwind.so.8
// variant: static g++ -static
// variant: static-pie g++ -static-pie
// trace: thrower guarded catcher
// expect: thrower calls=200 returns=100 left_by_jump=0
// expect: guarded calls=200 returns=100
// expect: catcher calls=200 returns=200
#include "unwinders.hpp"
