// Has Debian's jsoncpp, which is stripped, and libstdc++ pass containers to their own functions.
// lint: -I/usr/include/jsoncpp
#include <cstdio>
#include <filesystem>
#include <json/json.h>

int main()
{
    Json::Value root;
    root["a"][1] = 5;
    int found = Json::Path(".a[1]").resolve(root).asInt();
    std::printf("%d %d\n", found, std::filesystem::create_directories("a/b/c"));
}
