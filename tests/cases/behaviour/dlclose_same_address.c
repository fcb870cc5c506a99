// Two libraries take turns at one address, with a function at the same offset in each.
// build: cc -O2 -g -shared -fPIC -DPLUGIN=first -DFACTOR=1000 {src} -o first.so
// build: cc -O2 -g -shared -fPIC -DPLUGIN=other -DFACTOR=3000 {src} -o other.so
// build: cc -O2 -g -shared -fPIC -DPLUGIN=plain -DFACTOR=5000 {src} -o plain.so
// build: cc -O2 -g {src} -o {out}
// trace: first other
// expect: first calls=200 returns=200
// expect: other calls=400 returns=400
#include "../case.h"
#include "../plugin.h"

int main(void)
{
    for (int round = 0; round < 20; round++) {
        dlclose(call_plugin("./first.so", "first", 1000, 10));
        dlclose(call_plugin("./other.so", "other", 3000, 20));
        dlclose(call_plugin("./plain.so", "plain", 5000, 30));
    }
}
