// Threads load, call and unload one library at the same time.
// build: cc -O2 -g -shared -fPIC -DPLUGIN=plugin -DFACTOR=1000 {src} -o plugin.so
// build: cc -O2 -g -pthread {src} -o {out}
// trace: plugin
// expect: plugin calls=1000 returns=1000
#include "../case.h"
#include "../plugin.h"

#include <pthread.h>

static void *run(void *unused)
{
    for (int round = 0; round < 25; round++)
        dlclose(call_plugin("./plugin.so", "plugin", 1000, 10));
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
