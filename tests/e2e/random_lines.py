"""Random C programs with one statement on each line. Built with -DTELL, a program prints what its
variables hold as each line starts, which is what a probe at that line should show."""

import random
from dataclasses import dataclass, field

PRELUDE = """#include <stdio.h>
#ifdef TELL
#define SEE(name) printf("%d %s %ld\\n", __LINE__, #name, (long)(name));
#else
#define SEE(name)
#endif
#define NOINLINE __attribute__((noinline))
struct pair { int left; long right; };
volatile long sink, zero;
void (*volatile elsewhere)(void);
static void nothing(void) {}"""
TYPES = ["int", "int", "long", "unsigned", "short", "unsigned long"]
FORMS = ["{a} + {n}", "{a} * {n}", "{a} - {b}", "{a} ^ {b}", "{a} / {n}", "{a} % {n}", "{a} >> 3",
         "{a} > {b} ? {b} : {a}", "{a} < {b}", "-{n}", "{a}", "zero - {n}", "{a} & {n}"]


@dataclass
class Generator:
    random: random.Random
    lines: list[str] = field(default_factory=lambda: PRELUDE.splitlines())
    fields: dict[int, list[str]] = field(default_factory=dict)  # what each line can read
    functions: list[str] = field(default_factory=list)

    def expression(self, names: list[str]) -> str:
        a, b = self.random.choices(names, k=2)
        return self.random.choice(FORMS).format(a=a, b=b, n=self.random.randint(2, 999))

    def add(self, names: list[str], statement: str) -> None:
        self.lines.append("".join(f"SEE({name}) " for name in names) + statement)
        self.fields[len(self.lines)] = names

    def call(self, names: list[str]) -> str:
        first, second = self.expression(names), self.random.choice([*names, "77"])
        return f"{self.random.choice(self.functions)}({first}, {second}, &pair)"

    def block(self, names: list[str], depth: int) -> None:
        for _ in range(self.random.randint(3, 7) - depth):
            kind = self.random.choice(["declare"] * 3 + ["assign"] * 2 + ["sink"] * 2 +
                                      ["call", "opaque", "loop", "branch"])
            value = self.expression(names)
            new = f"v{len(self.lines)}"
            if kind == "declare" or (kind == "call" and self.functions):
                value = self.call(names) if kind == "call" else value
                self.add(names, f"{self.random.choice(TYPES)} {new} = {value};")
                names = [*names, new]
            elif kind == "assign":
                target = self.random.choice([name for name in names if name[0] not in "io"])
                self.add(names, f"{target} = {value};")
            elif kind == "opaque":
                self.add(names, "elsewhere();")
            elif kind in ("loop", "branch") and depth < 2:
                i = f"i{depth}"
                self.lines.append(f"for (int {i} = 0; {i} < 3 + zero; {i}++) {{" if kind == "loop"
                                  else f"if (({value}) & 1) {{")
                self.block(names + [i] * (kind == "loop"), depth + 1)
                self.lines.append("}")
            else:
                self.add(names, f"sink = {value};")

    def function(self, name: str) -> None:
        kind = self.random.choice(["static inline __attribute__((always_inline))", "NOINLINE"])
        self.lines += [f"{kind} long {name}({self.random.choice(TYPES)} a, "
                       f"{self.random.choice(TYPES)} b, const struct pair *outer)", "{"]
        names = ["a", "b", "outer->left"]
        self.add(names, "struct pair pair = {a, b};")
        self.block([*names, "pair.left", "pair.right"], 0)
        self.lines += [f"return {self.expression(names)};", "}"]
        self.functions = [*self.functions[-1:], name]


def generate(seed: int, functions: int) -> tuple[str, dict[int, list[str]]]:
    generator = Generator(random.Random(seed))
    calls = []
    for number in range(functions):
        generator.functions *= number % 3 != 0
        generator.function(f"f{number}")
        calls += [f"sink = f{number}(zero - {number + 40}, {n}, &(struct pair){{{n}, 2}});"
                  for n in (-501, 903)]
    generator.lines += ["int main(void) {", "elsewhere = nothing;", *calls, "}", ""]
    return "\n".join(generator.lines), generator.fields
