// One model of C, C++, Rust and Go types, whether they come from DWARF, a header or a mangled name.
// A type belongs to whoever read it. Its members are read on first use, so one probe does not pull
// in every type that a program can reach.
#pragma once

#include "base/strbuf.h"
#include "event/event.h"

enum type_kind {
    TYPE_VOID,
    TYPE_UNKNOWN, // has a name and perhaps a size, but no meaning that graft knows
    TYPE_BOOL,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_VECTOR,
    TYPE_COMPLEX,
    TYPE_STRUCT, // or a class
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_QUALIFIED, // `name` is "const", "volatile"...
};

enum __attribute__((packed)) float_format {
    FLOAT_BINARY,   // IEEE 754 of the type's size
    FLOAT_EXTENDED, // 80 bits, padded
    FLOAT_OTHER,    // decimal, or bfloat16
};

struct type {
    enum type_kind kind;
    const char *name; // qualified; NULL if it has none
    const char *tag;  // "struct", "union" or "enum", where the language writes one
    uint64_t size;    // of a scalar or a vector; type_size() knows them all
    bool is_signed;
    bool is_char;        // INTEGER: one of the character types
    bool is_bit_precise; // a _BitInt, whose other bits hold anything. `count` is its width, or 0
    bool is_rvalue;      // REFERENCE
    bool is_rust;
    uint8_t go_kind; // an `enum go_kind` (types/go.h); 0 in other languages
    enum float_format format;
    const char *style; // the name of the one that it is shown in (event/style.h), or NULL

    // What is pointed to, repeated, renamed or returned.
    const struct type *target;
    uint64_t count; // ARRAY, VECTOR, COMPLEX: of elements. ENUM: of `enumerators`
    const struct enumerator *enumerators;

    // STRUCT, UNION, FUNCTION: see type_body().
    const struct type_body *body;
    const struct type_body *(*read_body)(const struct type *type);
};

struct type_member {
    const char *name; // NULL for a base, an anonymous member or padding bits
    const struct type *type;
    uint64_t offset;
    uint8_t bit_offset, bit_count; // a bit-field, counted from `offset`; else bit_count is 0
    bool is_base;
    bool is_virtual_base;     // has no fixed offset
    uint32_t vtable_distance; // then its offset is this far before a virtual table's address point
    bool is_artificial;       // the pointer to a virtual table
};

// How C++ hands over an object of a class.
enum passing { PASS_BY_VALUE, PASS_BY_REFERENCE, PASS_UNKNOWN };

// Whether something that DWARF leaves out may make it the other way.
enum passing_doubt { DOUBT_NONE, DOUBT_REMOTE, DOUBT_FAIR };

struct type_argument {
    const struct type *type; // NULL if it is a number
    uint64_t number;
};

struct type_body {
    bool is_complete;      // false for a bare declaration, which has no size and no members
    bool is_opaque;        // made up for a known type: its members are not the real ones
    bool is_uninhabited;   // a type of Rust that has no values
    bool has_constructors; // known only where DWARF does not state `passing`
    bool has_destructor;   // the same: one that is not trivial
    uint64_t size;
    uint32_t alignment;
    enum passing passing;
    enum passing_doubt passing_doubt;
    bool is_variadic;
    const struct type_member *members; // of a FUNCTION: its parameters
    size_t member_count;
    const struct type_argument *arguments; // of a template
    size_t argument_count;
    const struct variant *variant; // if an object is one of several things: see types/variant.h
    const struct known *known;     // if it is a known type that has no row: see types/known.h
};

// Without typedefs and qualifiers.
const struct type *type_strip(const struct type *type);

// These take any type, stripped or not.
NEVER_NULL const struct type_body *type_body(const struct type *type);
uint64_t type_size(const struct type *type);
uint32_t type_alignment(const struct type *type);
bool type_is_complete(const struct type *type);
bool type_is_record(const struct type *type);  // a struct, class or union
bool type_is_pointer(const struct type *type); // or a reference
bool type_is_const(const struct type *type);   // which a stripped one never is

// Whether a pointer to `character`, or an array of it, is a C string. Plain `char` is. So is a
// const `unsigned char` or `signed char`, unless it goes by a name such as uint8_t that says
// "byte".
bool type_is_text(const struct type *character);

// Whether it is a base or an anonymous member, whose members count as the outer type's own.
bool type_member_is_transparent(const struct type_member *member);

// Looks in bases and anonymous members too; `member->offset` counts from the start of `type`.
bool type_find_member(const struct type *type, const char *name, struct type_member *member);
// Appends the names that type_find_member() knows, with ", " between them.
void type_list_members(const struct type *type, struct strbuf *text);

// Appends a declaration of `name`, which may be NULL: "const char *path", "int (*)(void)".
void type_print(const struct type *type, const char *name, struct strbuf *text);

// "int", "unsigned long", "uint8_t", "size_t", "double", "void"...; NULL for any other name.
const struct type *type_builtin(const char *name);
const struct type *type_new(struct arena *arena, struct type type);
const struct type *type_pointer_to(struct arena *arena, const struct type *target);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count);
// A C++ pointer to a member, as the numbers that it is made of.
const struct type *type_member_pointer(struct arena *arena, const char *name, bool is_to_method);
