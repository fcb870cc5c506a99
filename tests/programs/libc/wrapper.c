// A function that reaches the C library by a tail call.
#include <unistd.h>

__attribute__((noipa)) int exists(const char *path)
{
    return access(path, F_OK);
}

int main(void)
{
    return exists("/");
}
