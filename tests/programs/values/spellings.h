// Parameters whose types DWARF and a mangled name spell differently. Each function returns its last
// parameter, whose name tells the overloads apart.
#pragma once

#include <array>
#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace lib
{
inline namespace v2
{
struct [[gnu::abi_tag("tag")]] Tagged
{
    struct Inner {
        int number;
    };
};
template <typename T, int N = 3> struct Row {
    T items[N];
    enum Kind { PLAIN };
};
typedef struct {
    int number;
} Unnamed;
typedef enum { OFF } Switch;
using Table = std::map<std::string, std::vector<long>>;

int take(std::istream &, int in);
int take(std::ostream &, int out);
int take(std::iostream &, int both);
int take(std::wostream &, int wide);
int take(std::stringstream &, int text_stream);
int take(std::string, int text);
int take(const std::string &, int constant_text);
int take(std::string &, int mutable_text);
int take(std::string &&, int moved_text);
int take(const std::wstring &, int wide_text);
int take(const std::allocator<char> &, int allocator);
int take(const Table &, int table);
int take(const std::map<std::string, unsigned long> &, int other_table);
int take(const std::vector<std::string> &, int texts);
int take(const std::vector<std::string>::iterator &, int iterator);
int take(const std::array<int, 2> &, int two);
int take(const std::array<int, 3> &, int three);
int take(const Row<int (*)(long)> &, int callback);
int take(const Row<int (*)(short)> &, int other_callback);
int take(const Tagged &, int tagged);
int take(const Tagged::Inner &, int inner);
int take(const Row<short> &, int row);
int take(const Row<short, 4> &, int long_row);
int take(Row<short>::Kind, int kind);
int take(const Unnamed &, int unnamed);
int take(Switch, int unnamed_enum);
int take(long, int as_long);
int take(long long, int as_long_long);
int take(char, int as_char);
int take(signed char, int as_signed_char);
int take(wchar_t, int as_wide_char);
int take(int, int as_int);
int take(std::nullptr_t, int null);
int take(int Unnamed::*, int member);
int take(int (*)(long), int function);
int take(int (*)(short), int other_function);
int take(FILE *, int file);
int take(va_list, int list);
int take(const int (&)[2], int pair);
int take(const int (&)[3], int triple);

std::string name(int tagged_result);
int copy(const char *__restrict, int restricted) noexcept;

struct Device {
    int get(int lvalue) &;
    int get(int rvalue) &&;
    int operator()(int call);
    int operator<<(int shift);
    int operator[](int index);
    friend int operator+(const Device &, int befriended);
    explicit operator int() const;
};

} // namespace v2
} // namespace lib
