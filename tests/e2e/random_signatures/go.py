"""Go: functions, methods and generic functions, some of them also inlined, with several results."""

import random
from dataclasses import dataclass, field
from typing import Any

from harness import Workspace

from .build import NO_RESULT, TOOLCHAINS, Build, Call, Program

INTEGERS = {f"{sign}int{bits}": (sign, bits or 64)
            for sign in ("", "u") for bits in ("", 8, 16, 32, 64)}
FLOATS = ["float32", "float64"]
SCALARS = [*INTEGERS, *FLOATS * 3, "bool", "string", "complex64", "complex128", "error", "any"]


@dataclass
class Type:
    name: str
    kind: str = "scalar"  # or struct, array, slice, pointer
    parts: list["Type"] = field(default_factory=list)
    count: int = 0


class Generator:
    def __init__(self, seed: int, has_blanks: bool) -> None:
        self.random = random.Random(seed)
        self.has_blanks = has_blanks
        self.declarations: list[str] = []
        self.statements: list[str] = []

    def struct(self, depth: int) -> Type:
        count = self.random.choice([0, 1, 2, 2, 3, 3, 4, 5, 8])
        parts = [self.type(depth + 1) for _ in range(count)]
        name = f"S{len(self.declarations)}"
        members = "; ".join(f"m{i} {part.name}" for i, part in enumerate(parts))
        self.declarations.append(f"type {name} struct {{ {members} }}")
        return Type(name, "struct", parts)

    def type(self, depth: int = 0) -> Type:
        kind = self.random.choice(["scalar"] * (5 + 6 * depth) + ["struct"] * 3 * (depth < 2)
                                  + ["array"] * (depth < 3) + ["slice", "pointer"] * (depth == 0))
        if kind == "scalar":
            return Type(self.random.choice(SCALARS))
        if kind == "struct":
            return self.struct(depth)
        if kind == "pointer":
            target = self.struct(1)
            return Type(f"*{target.name}", kind, [target])
        element = self.type(depth + 1)
        if kind == "slice":
            element = Type("int") if element.name == "uint8" else element  # that would be text
            return Type(f"[]{element.name}", kind, [element])
        count = self.random.choice([0, 1, 1, 2, 3])
        return Type(f"[{count}]{element.name}", kind, [element], count)

    def scalar(self, name: str) -> tuple[str, Any]:
        number = self.random.randrange(-4000, 4000) / 8
        word = f"w{self.random.randrange(10**6)}"
        if name in INTEGERS:
            sign, bits = INTEGERS[name]
            value = self.random.getrandbits(int(bits)) - (0 if sign else 1 << int(bits) - 1)
            return f"{name}({value})", value
        if name in FLOATS:
            return f"{name}({number})", number
        if name == "bool":
            return str(number > 0).lower(), number > 0
        if name.startswith("complex"):
            return f"{name}(complex({number}, {number + 1}))", {"real": number, "imag": number + 1}
        if name == "string":
            return f'"{word}"', word
        if number < -250:
            return f"{name}(nil)", None
        if name == "error":
            return f'errors.New("{word}")', word
        source, value = self.scalar(self.random.choice(["int", "string"]))
        return f"any({source})", value

    def value(self, type: Type) -> tuple[str, Any]:
        """Its source, and its form in JSON."""
        if type.kind == "scalar":
            return self.scalar(type.name)
        if type.kind == "pointer":
            source, value = self.value(type.parts[0])
            return f"&{source}", value
        count = self.random.randrange(4) if type.kind == "slice" else type.count
        parts = [self.value(part) for part in type.parts * (1 if type.kind == "struct" else count)]
        source = f"{type.name}{{{', '.join(source for source, _ in parts)}}}"
        if type.kind == "struct":
            return source, {f"m{i}": value for i, (_, value) in enumerate(parts)}
        return source, [value for _, value in parts]

    def use(self, name: str, type: Type) -> str:
        how = self.random.choice(["all", "all", "none", "part"])
        if how == "part" and type.kind == "struct" and type.parts:
            return f"sink = {name}.m{self.random.randrange(len(type.parts))}"
        return "" if how == "none" else f"sink = {name}"

    def function(self, number: int) -> Call:
        choose = self.random.choice
        form = choose(["plain"] * 3
                      + ["inlined", "deferring", "method", "generic", "generic method"])
        types = [self.type() for _ in range(choose([0, 1, 2, 3, 4, 6, 9, 14]))]
        spelt = [type.name for type in types]
        name, header = f"random_{number}", ""
        if form == "generic" and types and types[0].kind != "pointer":
            header, spelt[0] = "[T any]", "T"
        if form.endswith("method"):
            receiver = self.struct(1)
            spelt.insert(0, receiver.name)
            if form == "generic method":
                spelt[0] = f"G{number}[T]"
                self.declarations.append(f"type G{number}[T any] struct {{ m0 T }}")
                inner = Type(choose(["int16", "float64", "string"]))
                receiver = Type(f"G{number}[{inner.name}]", "struct", [inner])
            types.insert(0, receiver)
            if choose([False, True]):
                types[0] = Type(f"*{receiver.name}", "pointer", [receiver])
                spelt[0] = f"*{spelt[0]}"
        names = ["_" if self.has_blanks and self.random.random() < 0.25 else f"p{i}"
                 for i in range(len(types))]
        declared = [f"{name} {type}" for name, type in zip(names, spelt)]
        values = [self.value(type) for type in types]
        sources = [source for source, _ in values]
        if types and types[-1].kind == "slice" and spelt[-1] != "T" and choose([False, True]):
            declared[-1] = declared[-1].replace("[]", "...", 1)
            sources[-1] += "..."

        results = [self.type() for _ in range(choose([0, 1, 1, 2, 2, 3, 6]))]
        returned = [self.value(type) for type in results]
        are_named = choose([False, True])
        outputs = [f"{choose([f'r{i}', '_'])} " * are_named + type.name
                   for i, type in enumerate(results)]
        # A small function can be inlined, so its results are made elsewhere.
        self.declarations += [f"var result_{number}_{i} {type.name} = {source}"
                              for i, (type, (source, _)) in enumerate(zip(results, returned))]
        body = [self.use(name, Type("T") if spelling == "T" else type)
                for name, type, spelling in zip(names, types, spelt) if name != "_"]
        body += ["defer nothing()"] * (form == "deferring")
        body += ["return " + ", ".join(f"result_{number}_{i}" for i in range(len(results)))]

        callee = name
        if form.endswith("method"):
            callee, name = f"({sources.pop(0)}).{name}", f"({declared.pop(0)}) {name}"
        arguments = ", ".join(sources)
        if form == "inlined":
            self.declarations.append(f"var pointer_{number} = {name}")
            self.statements.append(f"if sink == &sink {{ {name}({arguments}) }}")
            callee = f"pointer_{number}"
        self.statements.append(f"{callee}({arguments})")
        self.declarations.append(
            "//go:noinline\n" * (form != "inlined")
            + f"func {name}{header}({', '.join(declared)}) ({', '.join(outputs)}) {{\n"
            + "".join(f"\t{line}\n" for line in body if line) + "}")
        args = {f"arg{i}" if name == "_" else name: value
                for i, (name, (_, value)) in enumerate(zip(names, values))}
        result = [value for _, value in returned]
        return Call(number, args, result if len(result) > 1 else result[0] if result else NO_RESULT)

    def source(self) -> str:
        return "\n".join(["package main", 'import "errors"', "var sink any = errors.New",
                          "//go:noinline\nfunc nothing() {}", *self.declarations,
                          "func main() {", *self.statements, "}\n"])


def make(work: Workspace, build: Build, seed: int, functions: int) -> Program:
    generator = Generator(seed, "blanks" in build.flags)
    calls = [generator.function(number) for number in range(functions)]
    work.write("random.go", generator.source())
    flags = build.flags.removesuffix("blanks").strip()
    words = ["-gcflags=-N -l"] if flags == "-N -l" else flags.split()
    work.run(build.compiler, "build", "-o", "random", *words, "random.go", as_caller=True,
             timeout_s=300, env={"CC": "gcc", "CGO_ENABLED": "1"})
    return Program(work / "random", "*random_*", calls)


# With blanks, a quarter of the parameters are named `_`. Before Go 1.22 DWARF lacks those.
BUILDS = [
    Build("Go", compiler, flags, make, level, "version")
    for compiler in ("go", TOOLCHAINS / "go/bin/go")
    for flags, level in [("-N -l", "-O0"), ("", "-O2"), ("-N -l blanks", "-O0 with `_`"),
                         ("blanks", "-O2 with `_`"), ("-buildmode=pie", None),
                         ("-ldflags=-linkmode=external", None)]
]
