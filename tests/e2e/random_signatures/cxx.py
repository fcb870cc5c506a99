"""Random C++ programs: those of C, with bases, special members and references."""

from . import c
from .build import TOOLCHAINS, Build

# What makes a class go by invisible reference, and what only seems to.
SPECIAL_MEMBERS = ["~{0}() {{}}", "{0}() {{}}", "~{0}() = default;", "virtual void run() {{}}",
                   "static int count; void act() {{}}"]


class Generator(c.Generator):
    SUFFIX = ".cpp"
    INDIRECTIONS = ["*", "const *", "&", "const &"]

    def base(self, depth: int) -> c.Type | None:
        base = self.record(depth + 1) if depth < 2 and self.chance(0.2) else None
        return base if base and base.name.startswith("struct") else None

    def methods(self, name: str) -> str:
        return self.random.choice(SPECIAL_MEMBERS).format(name) if self.chance(0.25) else ""


BUILDS = [
    *c.builds("C++", Generator, "g++", "clang++"),
    *(Build("C++", compiler, flags, Generator.make, flags)
      for compiler in ("g++", TOOLCHAINS / "gcc/bin/g++", "clang++",
                       TOOLCHAINS / "clang/bin/clang++")
      for flags in ("-O0 -g0", "-O2 -g0")),
]
