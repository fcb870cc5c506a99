// With no probe option every function of the executable is traced, _start and the like included.
// build: {cxx} {opt} -g {src} -o {out}
// expect: main calls=1 returns=1
// expect: work calls=100 returns=100
#include "../case.h"

#include <map>
#include <stdexcept>
#include <string>

int main()
{
    std::map<std::string, long> results;
    for (long i = 0; i < 100; i++)
        results[std::to_string(i)] = work(i);
    try {
        return int(results.at("missing"));
    } catch (const std::out_of_range &) {
        printf("%ld\n", results.at("42"));
    }
}
