// Defines what spellings.h declares.
#include "spellings.h"

#define TAKE(...)                                                                                  \
    int take(__VA_ARGS__, int last)                                                                \
    {                                                                                              \
        return last;                                                                               \
    }

namespace lib
{
inline namespace v2
{
TAKE(std::istream &)
TAKE(std::ostream &)
TAKE(std::iostream &)
TAKE(std::wostream &)
TAKE(std::stringstream &)
TAKE(std::string)
TAKE(const std::string &)
TAKE(std::string &)
TAKE(std::string &&)
TAKE(const std::wstring &)
TAKE(const std::allocator<char> &)
TAKE(const Table &)
TAKE(const std::map<std::string, unsigned long> &)
TAKE(const std::vector<std::string> &)
TAKE(const std::vector<std::string>::iterator &)
TAKE(const std::array<int, 2> &)
TAKE(const std::array<int, 3> &)
TAKE(const Row<int (*)(long)> &)
TAKE(const Row<int (*)(short)> &)
TAKE(const Tagged &)
TAKE(const Tagged::Inner &)
TAKE(const Row<short> &)
TAKE(const Row<short, 4> &)
TAKE(Row<short>::Kind)
TAKE(const Unnamed &)
TAKE(Switch)
TAKE(long)
TAKE(long long)
TAKE(char)
TAKE(signed char)
TAKE(wchar_t)
TAKE(int)
TAKE(std::nullptr_t)
TAKE(int Unnamed::*)
TAKE(int (*)(long))
TAKE(int (*)(short))
TAKE(FILE *)
TAKE(va_list)
TAKE(const int (&)[2])
TAKE(const int (&)[3])

std::string name(int last)
{
    return std::to_string(last);
}

int copy(const char *__restrict, int last) noexcept
{
    return last;
}

int Device::get(int last) &
{
    return last;
}

int Device::get(int last) &&
{
    return last;
}

int Device::operator()(int last)
{
    return last;
}

int Device::operator<<(int last)
{
    return last;
}

int Device::operator[](int last)
{
    return last;
}

Device::operator int() const
{
    return 1;
}

int operator+(const Device &, int last)
{
    return last;
}
} // namespace v2
} // namespace lib

int main()
{
}
