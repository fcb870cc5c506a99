// Turns each kind of formatter into a shim_formatter (abi/shim.h). It follows the user's own code,
// in C or in C++. A C function may take the buffer first, as snprintf() does, or the object:
//
//   void format(char *text, size_t size, const TYPE *object);
//   void format(const TYPE *object, char *text, size_t size);
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// A cancellation must not begin inside a call that the program never made.
#define GRAFT_FORMATTER(name, linkage, ...)                                                        \
    linkage __attribute__((visibility("hidden"))) bool name(const void *graft_object,              \
                                                            char *graft_text, size_t graft_size)   \
    {                                                                                              \
        int graft_state;                                                                           \
        bool graft_has_succeeded = true;                                                           \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &graft_state);                              \
        memset(graft_text, 0, graft_size);                                                         \
        __VA_ARGS__;                                                                               \
        graft_text[graft_size - 1] = '\0';                                                         \
        pthread_setcancelstate(graft_state, NULL);                                                 \
        return graft_has_succeeded;                                                                \
    }

#ifdef __cplusplus

#include <ostream>
#include <type_traits>

namespace graft_shim
{
// 0 for a type that is only declared.
template <class Type, class = void> constexpr size_t size_of = 0;
template <class Type> constexpr size_t size_of<Type, decltype(void(sizeof(Type)))> = sizeof(Type);

// Drops what does not fit.
struct buffer : std::streambuf {
    buffer(char *text, size_t size)
    {
        setp(text, text + size - 1);
    }
};

template <class Value> void print(Value &&value, char *text, size_t size)
{
    buffer room(text, size);
    std::ostream stream(&room);
    stream << value;
}

// Each argument tries the formatter in one way, and can't be called if that does not compile.
template <class Type, class TextFirst, class ObjectFirst, class Wrap>
void format(const Type &object, char *text, size_t size, TextFirst text_first,
            ObjectFirst object_first, Wrap wrap)
{
    if constexpr (std::is_invocable_v<TextFirst, const Type *, char *, size_t>)
        text_first(&object, text, size);
    else if constexpr (std::is_invocable_v<ObjectFirst, const Type *, char *, size_t>)
        object_first(&object, text, size);
    else
        wrap(object, text, size);
}
} // namespace graft_shim

// graft reads it from the compiled file.
#define GRAFT_SIZE(name, type) extern "C" const unsigned long long name = graft_shim::size_of<type>;

#define GRAFT_GUARDED(name, ...)                                                                   \
    GRAFT_FORMATTER(                                                                               \
        name, extern "C", try { __VA_ARGS__; } catch (...) { graft_has_succeeded = false; })

// In a template, so that a formatter that does not fit one way is no error yet.
#define GRAFT_FORMAT_WITH(name, type, ...)                                                         \
    GRAFT_GUARDED(name, graft_shim::format(                                                        \
                            *static_cast<const type *>(graft_object), graft_text, graft_size,      \
                            [](auto object, auto text,                                             \
                               auto size) -> decltype(void(__VA_ARGS__(text, size, object))) {     \
                                __VA_ARGS__(text, size, object);                                   \
                            },                                                                     \
                            [](auto object, auto text,                                             \
                               auto size) -> decltype(void(__VA_ARGS__(object, text, size))) {     \
                                __VA_ARGS__(object, text, size);                                   \
                            },                                                                     \
                            [](const auto &object, char *text, size_t size) {                      \
                                graft_shim::print((__VA_ARGS__(object)), text, size);              \
                            }))

#define GRAFT_FORMAT_OSTREAM(name, type)                                                           \
    GRAFT_GUARDED(name, graft_shim::buffer room(graft_text, graft_size);                           \
                  std::ostream stream(&room); stream << *static_cast<const type *>(graft_object))

#else

#define GRAFT_TEXT_FIRST(result, type) result (*)(char *, size_t, const type *)
#define GRAFT_IS_TEXT_FIRST(type, function)                                                        \
    _Generic(function, GRAFT_TEXT_FIRST(void, type) : 1, GRAFT_TEXT_FIRST(int, type) : 1,          \
             GRAFT_TEXT_FIRST(size_t, type) : 1, GRAFT_TEXT_FIRST(long, type) : 1, default : 0)
#define GRAFT_EITHER(type, function, text_first, object_first)                                     \
    __builtin_choose_expr(GRAFT_IS_TEXT_FIRST(type, function), text_first, object_first)

#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"

#define GRAFT_FORMAT_WITH(name, type, function)                                                    \
    GRAFT_FORMATTER(                                                                               \
        name, ,                                                                                    \
        function(GRAFT_EITHER(type, function, graft_text, (const type *)graft_object),             \
                 GRAFT_EITHER(type, function, graft_size, graft_text),                             \
                 GRAFT_EITHER(type, function, (const type *)graft_object, graft_size)))

#endif
