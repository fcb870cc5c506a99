"""Random C++ programs whose small classes have what DWARF leaves out: unnamed bit-fields, packing,
and constructors that may or may not be copy constructors."""

from . import c, cxx
from .build import TOOLCHAINS, Build

COPY = "{{ __builtin_memcpy((void *)this, (const void *)&other, sizeof *this); }}"
SPECIAL_MEMBERS = [
    "{0}(const {0} &other, int more = 0) " + COPY,
    "{0}(const {0} &other, int more) " + COPY,
    "{0}(const {0} &other, ...) " + COPY,
    "{0}(const {0} &other) = default; {0}({0} &&other, int more = 0) " + COPY,
    "{0}(const {0} &) = default; {0}(const volatile {0} &other) " + COPY,
    "template <int = 0> {0}(const {0} &other, int more = 0) " + COPY,
    "{0}(const {0} &) = default; {0}(const {0} &&) = delete; {0}({0} &&) = default;",
    "{0}(const {0} &) = default; private: {0}(volatile {0} &&other) " + COPY + " public:",
    "~{0}() {{}}",
]
PADDING = ["int : 0;", "long : 0;", "int : 8;", "int : 32;", "long : 64;", "empty {};",
           "[[no_unique_address]] empty {};"]
SCALARS = ["float"] * 5 + ["double"] * 3 + ["int", "signed char", "long", "__int128", "long double"]


class Generator(cxx.Generator):
    def record(self, depth: int = 0) -> c.Type:
        self.definitions[:] = self.definitions or ["struct empty {};"]
        members = [self.record(depth + 1) if depth < 1 and self.chance(0.2)
                   else c.Type(self.random.choice(SCALARS))
                   for _ in range(self.random.choice([1, 1, 2, 2, 3]))]
        if self.chance(0.1):
            members[0].count = self.random.randint(1, 2)
        base = self.record(depth + 1) if depth < 1 and self.chance(0.1) else None
        name = f"s{len(self.definitions)}"
        named = [(f"{name}_{i}", member) for i, member in enumerate(members)]
        lines = [member.declare(label) + ";" for label, member in named]
        if self.chance(0.35):
            lines.insert(self.random.randint(0, len(lines)),
                         self.random.choice(PADDING).format(f"{name}_empty"))
        if self.chance(0.35):
            lines.append(f"{name}() {{}} " + self.random.choice(SPECIAL_MEMBERS).format(name))
        attributes = ["aligned(16)", "aligned(32)", "trivial_abi"]
        attributes += ["packed"] * 2 * (not base and all(m.members is None for m in members))
        attribute = self.random.choice(attributes) if self.chance(0.25) else ""
        self.definitions.append(f"struct __attribute__(({attribute})) {name} "
                                f"{': ' + base.name.split()[1] if base else ''} "
                                f"{{ {' '.join(lines)} }};")
        return c.Type(f"struct {name}", members=(base.members if base else []) + named)


BUILDS = [Build("C++", compiler, f"{level} -DODD", Generator.make)
          for compiler in ("g++", TOOLCHAINS / "gcc/bin/g++", "clang++",
                           TOOLCHAINS / "clang/bin/clang++")
          for level in ("-O0", "-O2")]
