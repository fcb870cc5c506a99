"""Random C programs. A function is static, external, or in another translation unit than its
callers. It uses, ignores, partly uses or passes on each parameter, and its callers do the same with
its result. Only inlining is forbidden: the optimiser may do all else that it can."""

import random
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Iterator

from harness import Workspace

from .build import NO_RESULT, TOOLCHAINS, Build, Call, Program

PRELUDE = """
#include <stdbool.h>
#define NOINLINE __attribute__((noinline))
typedef float floats __attribute__((vector_size(16)));
enum colour { RED = -2, GREEN, BLUE = 70000 };
extern volatile int unknown_zero;
extern volatile long whole_sink;
extern volatile double real_sink;
extern void (*volatile unknown_function)(void);
"""
GLOBALS = """
volatile int unknown_zero;
volatile long whole_sink;
volatile double real_sink;
static void nothing(void) {}
void (*volatile unknown_function)(void) = nothing;
"""

INTEGERS = {"signed char": (8, True), "unsigned char": (8, False), "short": (16, True),
            "unsigned short": (16, False), "int": (32, True), "unsigned": (32, False),
            "long": (64, True), "unsigned long": (64, False), "__int128": (128, True),
            "unsigned __int128": (128, False)}
OTHERS = ["float", "float", "float", "double", "double", "double", "long double", "bool",
          "enum colour", "const char *", "floats", "_Complex float", "_Complex double"]


@dataclass
class Type:
    name: str
    bits: int = 0  # of a bit-field
    count: int = 0  # of an array
    members: list[tuple[str, "Type"]] | None = None  # those that are given a value

    def declare(self, name: str) -> str:
        suffix = f" : {self.bits}" if self.bits else f"[{self.count}]" if self.count else ""
        return f"{self.name} {name}{suffix}"

    def parts(self, place: str) -> list[tuple[str, "Type"]]:
        if self.count:
            return [(f"{place}[{i}]", replace(self, count=0)) for i in range(self.count)]
        return [(f"{place}.{name}", member) for name, member in self.members or []]

    def scalars(self, place: str) -> Iterator[tuple[str, "Type"]]:
        if not self.count and self.members is None:
            yield place, self
        for inner, part in self.parts(place):
            yield from part.scalars(inner)


@dataclass
class Parameter:
    name: str
    type: Type
    indirection: str = ""  # such as "const *" or "&"

    def declare(self) -> str:
        return f"{self.type.name} {self.indirection} {self.name}"

    @property
    def object(self) -> str:
        return f"(*{self.name})" if "*" in self.indirection else self.name

    @property
    def argument(self) -> str:
        return f"&{self.name}" if "*" in self.indirection else self.name


@dataclass
class Generator:
    random: random.Random
    has_pointers: bool
    definitions: list[str] = field(default_factory=list)  # for both translation units
    here: list[str] = field(default_factory=list)
    there: list[str] = field(default_factory=list)
    callers: list[list[str]] = field(default_factory=list)  # the blocks of each
    calls: list[Call] = field(default_factory=list)

    SUFFIX = ".c"
    INDIRECTIONS = ["*", "const *"]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def scalar(self) -> Type:
        return Type(self.random.choice([*INTEGERS, "int", "short", *OTHERS]))

    def member(self, depth: int, is_in_union: bool) -> Type:
        if not is_in_union and self.chance(0.15):
            name = self.random.choice(list(INTEGERS)[:8])
            return Type(name, bits=self.random.randint(1, INTEGERS[name][0]))
        is_nested = depth < 2 and not is_in_union and self.chance(0.18)
        member = self.record(depth + 1) if is_nested else self.scalar()
        if is_in_union and member.name == "const char *":
            member.name = "long"
        if self.chance(0.15):
            member.count = self.random.randint(1, 3)
        return member

    def record(self, depth: int = 0) -> Type:
        is_union = self.chance(0.15)
        members = [self.member(depth, is_union)
                   for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 4]))]
        base = None if is_union else self.base(depth)
        name = f"s{len(self.definitions)}"
        named = [(f"{name}_{i}", member) for i, member in enumerate(members)]
        body = "".join(f"{member.declare(label)}; " for label, member in named)
        keyword = "union" if is_union else "struct"
        head = f"{keyword} {name}"
        if base:
            head += f" : {base.name.split()[1]}"
            named = base.members + named
        elif self.chance(0.2) and all(map(may_be_packed, members)):
            head = f"{keyword} __attribute__((packed)) {name}"
        self.definitions.append(f"{head} {{ {body}{'' if is_union else self.methods(name)}}};")
        return Type(f"{keyword} {name}", members=named[:1] if is_union else named)

    def base(self, depth: int) -> Type | None:
        return None

    def methods(self, name: str) -> str:
        return ""

    def any(self) -> Type:
        return self.record() if self.chance(0.45) else self.scalar()

    def parameter(self, name: str) -> Parameter:
        if self.has_pointers and self.chance(0.12):
            return Parameter(name, self.record(), self.random.choice(self.INDIRECTIONS))
        return Parameter(name, self.any())

    def literal(self, of: Type, plus: str) -> tuple[str, Any]:
        """An expression and its value. `plus` adds a zero that the optimiser cannot know."""
        if of.name in INTEGERS:
            width, is_signed = INTEGERS[of.name]
            bits = of.bits or width
            number = self.random.getrandbits(bits) - is_signed * 2**(bits - 1)
            high = f"(unsigned __int128){number % 2**128 >> 64}UL << 64 | " if bits > 64 else ""
            return f"({of.name})(({high}{number % 2**64}UL){plus})", number
        if of.name == "bool":
            truth = self.chance(0.5)
            return f"(bool)({int(truth)}{plus})", truth
        if of.name == "enum colour":
            name = self.random.choice(["RED", "GREEN", "BLUE"])
            return f"(enum colour)({name}{plus})", name
        if of.name == "const char *":
            text = self.random.choice(["", "one", "two words"])
            return f'&"{text}"[0{plus}]', text
        reals = [self.random.randint(-4000, 4000) / 8 for _ in range(4)]
        sums = [f"({real}f{plus})" for real in reals]
        if of.name == "floats":
            return f"(floats){{{', '.join(sums)}}}", reals
        if of.name.startswith("_Complex"):
            return f"{sums[0]} + {sums[1]} * 1.0fi", {"real": reals[0], "imag": reals[1]}
        return sums[0], reals[0]

    def fill(self, of: Type, place: str, plus: str) -> tuple[str, Any]:
        """Statements that give the object a value, and that value."""
        if not of.count and of.members is None:
            expression, value = self.literal(of, plus)
            return f"{place} = {expression}; ", value
        filled = [self.fill(part, inner, plus) for inner, part in of.parts(place)]
        code, values = "".join(code for code, _ in filled), [value for _, value in filled]
        return code, values if of.count else dict(zip((name for name, _ in of.members), values))

    def define(self, of: Type, name: str) -> tuple[str, Any]:
        """A variable that holds constants or computed values, or lies in static memory."""
        origin = self.random.choice(["constant", "computed", "computed", "static"])
        code, value = self.fill(of, name, " + zero" if origin == "computed" else "")
        if origin == "static":
            return (f"static {of.declare(name)}; {code}"
                    f'__asm__ volatile("" : : "r"(&{name}) : "memory");\n'), value
        return f"{of.declare(name)}; {code}\n", value

    def use(self, of: Type, place: str, share: float) -> str:
        """Statements that read about this share of the object's scalars."""
        return "".join(sink(scalar, inner) for inner, scalar in of.scalars(place)
                       if self.chance(share))

    def treat(self, parameter: Parameter, number: int, unit: list[str]) -> str:
        """What function `number` does with a parameter."""
        of, place = parameter.type, parameter.object
        way = self.random.choices(["used", "ignored", "partly", "rarely", "passed on", "written"],
                                  [8, 3, 4, 1, 2, 1])[0]
        if way == "passed on":
            inner = self.random.choice([parameter, replace(parameter, indirection="const *")])
            helper = f"helper_{number}_{parameter.name}"
            unit.append(f"{self.random.choice(['static ', ''])}NOINLINE void {helper}"
                        f"({inner.declare()}) {{ whole_sink = {-len(unit)}; "
                        f"{self.use(of, inner.object, 0.5)}}}")
            return f"{helper}({'&' * ('*' in inner.indirection)}{place}); "
        if way == "written" and "const" not in parameter.indirection:
            inner, scalar = self.random.choice(list(of.scalars(place)))
            return self.fill(scalar, inner, " + zero")[0] + self.use(of, place, 1)
        code = self.use(of, place, {"ignored": 0, "partly": 0.5}.get(way, 1))
        return f"if (unknown_zero) {{ {code}}} " if way == "rarely" else code

    def add_function(self, number: int) -> None:
        result = None if self.chance(0.1) else self.any()
        parameters = [self.parameter(f"p{i}")
                      for i in range(self.random.randint(1, self.random.choice([4, 12])))]
        linkage = self.random.choice(["static", "external", "elsewhere"])
        unit = self.there if linkage == "elsewhere" else self.here
        head = (f"{'static ' * (linkage == 'static')}NOINLINE {result.name if result else 'void'} "
                f"random_{number}({', '.join(parameter.declare() for parameter in parameters)})")
        steps = [self.treat(parameter, number, unit) for parameter in parameters]
        if self.chance(0.3):
            steps.insert(self.random.randint(0, len(steps)), "unknown_function(); ")
        ending, returned = self.define(result, "r") if result else ("", NO_RESULT)
        body = "\n".join(steps)
        unit.append(f"{head} {{\nint zero = unknown_zero; whole_sink = {number};\n{body}\n"
                    f"{ending}{'return r; ' if result else ''}}}")
        if linkage == "elsewhere":
            self.here.append(f"{head};")

        arguments = {p.name: self.define(p.type, p.name) for p in parameters}
        for _ in range(self.random.choice([1, 1, 2])):
            call = f"random_{number}({', '.join(p.argument for p in parameters)}); "
            if result and (share := self.random.choice([1, 1, 0.5, 0])):
                call = f"{result.name} r = {call}{self.use(result, 'r', share)}"
            # The blocks of one caller share its frame, and so leave stale values for each other.
            if not self.callers or self.chance(0.5):
                self.callers.append([])
            self.callers[-1].append(f"{{ {''.join(code for code, _ in arguments.values())}{call}}}")
            self.calls.append(Call(number, {name: value for name, (_, value) in arguments.items()},
                                   returned))
            arguments |= {p.name: self.define(p.type, p.name) for p in parameters
                          if self.chance(0.7)}

    @classmethod
    def make(cls, work: Workspace, build: Build, seed: int, functions: int) -> Program:
        # Without DWARF, nothing says what a pointer leads to.
        self = cls(random.Random(seed), has_pointers="-g0" not in build.flags)
        for number in range(functions):
            self.add_function(number)
        for number, blocks in enumerate(self.callers):
            self.here += [f"static NOINLINE void caller_{number}(void) {{",
                          "int zero = unknown_zero;", *blocks, "}"]
        calls = "".join(f"caller_{number}(); " for number in range(len(self.callers)))
        main = f"int main(void) {{ {calls}return 0; }}"
        sources = [work.write(name + cls.SUFFIX, "\n".join([PRELUDE, *self.definitions, *parts]))
                   for name, parts in (("here", [*self.here, main]),
                                       ("there", [GLOBALS, *self.there]))]
        is_library = "-shared" in build.flags
        name = "librandom.so" if is_library else "random"
        flags = ["-w", "-Wno-psabi", *build.flags.split()]
        if "-emit-llvm" in flags:
            sources, flags = merge_bitcode(work, build, sources, flags)
        path = work.compile(*sources, *flags, cc=str(build.compiler), output=name)
        if is_library:
            work.run(build.compiler, path, "-o", "random")
        return Program(work / "random", f"{name}:*random_*", self.calls)


def merge_bitcode(work: Workspace, build: Build, sources: list[Path],
                  flags: list[str]) -> tuple[list[Path], list[str]]:
    """Link-time optimisation for a clang that is newer than any linker: clang itself merges the
    units into one, makes their functions local, and optimises again."""
    merging = [flag for flag in flags if flag not in ("-flto", "-emit-llvm")]
    for source in sources:
        bitcode = work.compile(source, *flags, "-c", "-Dmain=run", cc=str(build.compiler),
                               output=f"{source.stem}.bc")
        merging += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(bitcode)]
    main = work.write("main" + sources[0].suffix, "int run(void); int main(void) { return run(); }")
    return [main], merging


def may_be_packed(member: Type) -> bool:
    """DWARF does not say that a struct is packed, so one with a member that would align it to 16
    bytes can look just like the unpacked one. And clang describes a bit-field of its type's full
    width as a plain member, which would be misaligned."""
    if member.bits:
        return member.bits < INTEGERS[member.name][0]
    return member.members is None and member.name not in (
        "__int128", "unsigned __int128", "long double", "floats")


def sink(of: Type, place: str) -> str:
    if of.name.endswith("__int128"):
        return f"whole_sink = {place}; whole_sink = {place} >> 64; "
    if of.name in [*INTEGERS, "bool", "enum colour"]:
        return f"whole_sink = {place}; "
    if of.name == "const char *":
        return f"whole_sink = *{place}; "
    reals = ([f"{place}[{i}]" for i in range(4)] if of.name == "floats" else
             [f"__real__ {place}", f"__imag__ {place}"] if "_Complex" in of.name else [place])
    return "".join(f"real_sink = {real}; " for real in reals)


def builds(language: str, generator: type[Generator], gcc: str, clang: str) -> list[Build]:
    more = ["-O1", "-Og", "-Os", "-O3", "-O2 -gdwarf-4", "-O2 -fno-omit-frame-pointer",
            "-O2 -fPIC -shared", "-O2 -fPIC -shared -fvisibility=protected", "-O2 -fno-pie -no-pie"]
    rows = []
    for compiler in (gcc, TOOLCHAINS / "gcc/bin" / gcc, clang, TOOLCHAINS / "clang/bin" / clang):
        whole = "-O2 -flto" + " -emit-llvm" * (compiler == TOOLCHAINS / "clang/bin" / clang)
        levels = {"-O0": "-O0", "-O2": "-O2", whole: "LTO"}
        thin = ["-O2 -flto=thin"] * (compiler == clang)
        rows += [Build(language, compiler, flags, generator.make, levels.get(flags))
                 for flags in [*levels, *thin, *more]]
    return rows


BUILDS = builds("C", Generator, "gcc", "clang")
