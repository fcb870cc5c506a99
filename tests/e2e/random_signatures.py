"""Makes a program of functions with random signatures and struct layouts. Each call prints three
lines of the JSON that graft should show: what was passed, what arrived, and what came back."""

import random
from dataclasses import dataclass, field

PRELUDE = r"""
#include <stdio.h>
#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif
#ifndef __cplusplus
#include <stdbool.h>
#endif
typedef float floats __attribute__((vector_size(16)));
enum colour { RED = -2, GREEN, BLUE = 70000 };
KEEP static void text(const char *s) { fputs(s, stdout); }
KEEP static void real(double x) { printf("%.17e", x); }
KEEP static void whole(bool is_negative, unsigned __int128 n) {
    char digits[48], *at = digits + sizeof digits - 1;
    *at = 0;
    if (is_negative) n = -n;
    do *--at = '0' + n % 10; while (n /= 10);
    printf("%s%s", is_negative ? "-" : "", at);
}
"""

INTEGERS = {"signed char": (8, True), "unsigned char": (8, False), "short": (16, True),
            "unsigned short": (16, False), "int": (32, True), "unsigned": (32, False),
            "long": (64, True), "unsigned long": (64, False), "__int128": (128, True),
            "unsigned __int128": (128, False)}
OTHERS = ["float", "float", "float", "double", "double", "double", "long double", "bool",
          "enum colour", "const char *", "floats", "_Complex float", "_Complex double"]
# What makes a C++ class go by invisible reference, and what only seems to.
SPECIAL_MEMBERS = ["~{0}() {{}}", "{0}() {{}}", "~{0}() = default;", "virtual void run() {{}}",
                   "static int count; void act() {{}}"]


@dataclass
class Type:
    name: str
    bits: int = 0  # of a bit-field
    count: int = 0  # of an array
    members: list[tuple[str, "Type"]] | None = None  # those that are given a value

    def declare(self, name: str) -> str:
        suffix = f" : {self.bits}" if self.bits else f"[{self.count}]" if self.count else ""
        return f"{self.name} {name}{suffix}"

    def element(self) -> "Type":
        return Type(self.name, members=self.members)


@dataclass
class Generator:
    random: random.Random
    is_cxx: bool
    definitions: list[str] = field(default_factory=list)

    def scalar(self) -> Type:
        return Type(self.random.choice([*INTEGERS, "int", "short", *OTHERS]))

    def member(self, depth: int, is_in_union: bool) -> Type:
        kind = self.random.random()
        if kind < 0.15 and not is_in_union:
            name = self.random.choice(list(INTEGERS)[:8])
            return Type(name, bits=self.random.randint(1, INTEGERS[name][0]))
        member = self.record(depth + 1) if kind < 0.3 and depth < 2 and not is_in_union \
            else self.scalar()
        if is_in_union and member.name == "const char *":
            member.name = "long"
        if self.random.random() < 0.15:
            member.count = self.random.randint(1, 3)
        return member

    def record(self, depth: int = 0) -> Type:
        keyword = "union" if self.random.random() < 0.15 else "struct"
        members = [self.member(depth, keyword == "union")
                   for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 4]))]
        is_class = self.is_cxx and keyword == "struct"
        base = self.record(depth + 1) if is_class and depth < 2 and self.random.random() < 0.2 \
            else None
        name = f"s{len(self.definitions)}"
        named = [(f"{name}_{i}", member) for i, member in enumerate(members)]
        body = "".join(f"{member.declare(label)}; " for label, member in named)
        if is_class and self.random.random() < 0.25:
            body += self.random.choice(SPECIAL_MEMBERS).format(name)
        head = f"{keyword} {name}"
        if base and base.name.startswith("struct"):
            head += f" : {base.name.split()[1]}"
            named = base.members + named
        elif self.random.random() < 0.2 and all(self.may_be_packed(m) for m in members):
            head = f"{keyword} __attribute__((packed)) {name}"
        self.definitions.append(f"{head} {{ {body}}};")
        return Type(f"{keyword} {name}", members=named[:1] if keyword == "union" else named)

    def may_be_packed(self, member: Type) -> bool:
        """DWARF does not say that a struct is packed, so one with a member that would align it to
        16 bytes can look just like the unpacked one. And clang describes a bit-field of its type's
        full width as a plain member, which would be misaligned."""
        if member.bits:
            return member.bits < INTEGERS[member.name][0]
        return member.members is None and member.name not in (
            "__int128", "unsigned __int128", "long double", "floats")

    def any(self) -> Type:
        return self.record() if self.random.random() < 0.45 else self.scalar()

    def literal(self, of: Type) -> str:
        def real() -> str:
            return str(self.random.randint(-4000, 4000) / 8)

        if of.name in INTEGERS:
            number = self.random.getrandbits(128)
            return f"({of.name})((unsigned __int128){number >> 64}UL << 64 | {number % 2**64}UL)"
        if of.name == "floats":
            return f"(floats){{{real()}, {real()}, {real()}, {real()}}}"
        if of.name.startswith("_Complex"):
            return f"{real()} + {real()} * 1.0fi"
        choices = {"bool": ["true", "false"], "enum colour": ["RED", "GREEN", "BLUE"],
                   "const char *": ['""', '"one"', '"two words"']}
        return self.random.choice(choices[of.name]) if of.name in choices else real()

    def fill(self, of: Type, place: str) -> str:
        if of.count:
            return "".join(self.fill(of.element(), f"{place}[{i}]") for i in range(of.count))
        if of.members is not None:
            return "".join(self.fill(member, f"{place}.{name}") for name, member in of.members)
        return f"{place} = {self.literal(of)}; "


def print_list(items: list[str]) -> str:
    return 'text("["); ' + 'text(","); '.join(items) + 'text("]"); '


def print_object(items: list[tuple[str, str]]) -> str:
    return 'text("{"); ' + 'text(","); '.join(f'text("\\"{name}\\":"); {code}'
                                              for name, code in items) + 'text("}"); '


def print_value(of: Type, place: str) -> str:
    if of.count:
        return print_list([print_value(of.element(), f"{place}[{i}]") for i in range(of.count)])
    if of.members is not None:
        return print_object([(name, print_value(member, f"{place}.{name}"))
                             for name, member in of.members])
    if of.name in INTEGERS:
        return f"whole({place} < 0, {place}); "
    if of.name == "floats":
        return print_list([f"real({place}[{i}]); " for i in range(4)])
    if of.name.startswith("_Complex"):
        return print_object([("real", f"real(__real__ {place}); "),
                             ("imag", f"real(__imag__ {place}); ")])
    if of.name == "bool":
        return f'text({place} ? "true" : "false"); '
    if of.name == "enum colour":
        place = f'{place} == RED ? "RED" : {place} == BLUE ? "BLUE" : "GREEN"'
    elif of.name != "const char *":
        return f"real({place}); "
    return f'text("\\""); text({place}); text("\\""); '


def generate(seed: int, functions: int, is_cxx: bool, is_static: bool) -> str:
    """Function N is `random_N`. Static ones leave parameters unused, for an optimiser to drop."""
    generator = Generator(random.Random(seed), is_cxx)
    bodies, calls = [], []
    for number in range(functions):
        result = generator.any()
        parameters = [(f"p{i}", generator.any()) for i in range(generator.random.randint(1, 12))]
        used = [p for p in parameters if not is_static or generator.random.random() < 0.85]
        show_all, show_used = (print_object([(name, print_value(of, name)) for name, of in some])
                               for some in (parameters, used))
        bodies.append(
            f"{'static __attribute__((noinline))' if is_static else 'KEEP'} {result.name} "
            f"random_{number}({', '.join(of.declare(name) for name, of in parameters)}) {{\n"
            f"{show_used} text(\"\\n\"); static {result.declare('r')}; "
            f"{generator.fill(result, 'r')} return r; }}")
        setup = "".join(f"static {of.declare(name)}; {generator.fill(of, name)}"
                        f'__asm__ volatile("" : : "r"(&{name}) : "memory"); '
                        for name, of in parameters)
        calls.append(
            f"KEEP static void call_{number}(void) {{ {setup}\n{show_all} text(\"\\n\");\n"
            f"{result.name} r = random_{number}({', '.join(name for name, _ in parameters)});\n"
            f"{print_value(result, 'r')} text(\"\\n\"); }}")
    main = "int main(void) { " + "".join(f"call_{n}(); " for n in range(functions)) + "}"
    return "\n".join([PRELUDE, *generator.definitions, *bodies, *calls, main, ""])
