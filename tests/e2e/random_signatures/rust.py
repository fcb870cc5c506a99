"""Random Rust programs: functions, methods and closures that take and return scalars, structs,
tuples, enums, references and the library's types, and use all, some or none of each."""

import random
from dataclasses import dataclass
from typing import Any, Callable

from harness import Workspace

from .build import ANY, NO_RESULT, TOOLCHAINS, Build, Call, Program

INTEGERS = {f"{sign}{bits}": (bits, sign == "i") for sign in "iu" for bits in (8, 16, 32, 64, 128)}

# Nearly all the time of LTO goes to the library `std`, which these programs can do without.
WITHOUT_STD = """
#![no_std] #![no_main] #![feature(default_alloc_error_handler)]
#[macro_use] extern crate alloc;
use alloc::{boxed::Box, string::String, vec::Vec};
mod std { pub use {alloc::{rc, sync}, core::{arch, num, panic, ptr}}; }
#[link(name = "c")]
extern "C" { fn memalign(align: usize, size: usize) -> *mut u8; fn abort() -> !; }
struct Heap;
unsafe impl core::alloc::GlobalAlloc for Heap {
    unsafe fn alloc(&self, of: core::alloc::Layout) -> *mut u8 { memalign(of.align(), of.size()) }
    unsafe fn dealloc(&self, block: *mut u8, _: core::alloc::Layout) { escape(&block) }
}
#[global_allocator] static HEAP: Heap = Heap;
#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { unsafe { abort() } }
#[no_mangle] extern "C" fn rust_eh_personality() {}
#[export_name = "main"] extern "C" fn start() -> i32 { main(); 0 }
"""

PRELUDE = """
use std::{num::*, rc::Rc, sync::Arc};
static mut WHOLE: u64 = 0;
static mut REAL: f64 = 0.0;
#[inline(always)] fn whole(n: u64) { unsafe { std::ptr::write_volatile(&mut WHOLE, n) } }
#[inline(always)] fn real(x: f64) { unsafe { std::ptr::write_volatile(&mut REAL, x) } }
#[inline(always)] fn opaque<T: Copy>(value: T) -> T { unsafe { std::ptr::read_volatile(&value) } }
#[inline(always)] fn escape<T>(value: &T) { unsafe { std::arch::asm!("/*{}*/", in(reg) value) } }
#[inline(never)] fn item(n: u32) -> u32 { n + 1 }
#[derive(Clone, Copy)] pub enum Never {}
"""


@dataclass
class Type:
    name: str
    make: Callable[[], tuple[str, Any]]  # an expression, and its value as JSON has it
    use: Callable[[str, float], str]  # statements that read about that share of a place
    is_copy: bool = True


@dataclass
class Fields:
    """Those of a struct, a tuple or a variant."""
    types: list[Type]
    are_named: bool = False

    @property
    def names(self) -> list[str]:
        return [f"f{i}" if self.are_named else str(i) for i in range(len(self.types))]

    def spell(self, items: list[str]) -> str:
        if self.are_named:
            return f"{{ {', '.join(f'{name}: {item}' for name, item in zip(self.names, items))} }}"
        return f"({''.join(f'{item}, ' for item in items)})"

    def make(self) -> tuple[str, dict[str, Any]]:
        made = [of.make() for of in self.types]
        keys = self.names if self.are_named else [f"__{name}" for name in self.names]
        return self.spell([code for code, _ in made]), dict(zip(keys, [value for _, value in made]))


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.definitions: list[str] = []
        self.traced: list[str] = []
        self.callers: list[str] = []
        self.calls: list[Call] = []
        self.opaque_share = 1.0

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def define(self, stem: str, text: str) -> str:
        name = f"{stem}{len(self.definitions)}"
        self.definitions.append(text.replace("NAME", name))
        return name

    def leaf(self, name: str, pick: Callable[[], tuple[str, Any]], *reads: str) -> Type:
        def make() -> tuple[str, Any]:
            code, value = pick()
            return f"opaque({code})" if self.chance(self.opaque_share) else code, value
        return Type(name, make, lambda place, share: "".join(
            f"{read.format(place)}; " for read in reads) if self.chance(share) else "")

    def integer(self, name: str) -> Type:
        bits, is_signed = INTEGERS[name]

        def pick() -> tuple[str, Any]:
            number = self.random.getrandbits(bits) - is_signed * 2**(bits - 1)
            return f"{number}{name}", number
        return self.leaf(name, pick, "whole({} as u64)",
                         *["whole(({} >> 64) as u64)"] * (bits > 64))

    def scalar(self) -> Type:
        def pick_from(make: Callable[[], Any], spell: Callable[[Any], str]) -> Any:
            return lambda: (spell(value := make()), value)
        kind = self.random.choice([*INTEGERS, "u32", "u64", "i32", *["f32", "f64"] * 2, "bool",
                                   "char", "NonZeroU32", "&'static str", "fieldless"])
        if kind in INTEGERS:
            return self.integer(kind)
        if kind in ("f32", "f64"):
            return self.leaf(kind, pick_from(lambda: self.random.randrange(-9999, 9999) / 8,
                                             lambda x: f"{x}{kind}"), "real({} as f64)")
        if kind == "bool":
            return self.leaf(kind, pick_from(lambda: self.chance(0.5), lambda b: str(b).lower()),
                             "whole({} as u64)")
        if kind == "char":
            return self.leaf(kind, pick_from(lambda: self.random.randrange(1, 0xd000),
                                             lambda n: f"'\\u{{{n:x}}}'"), "whole({} as u64)")
        if kind == "NonZeroU32":
            return self.leaf(kind, pick_from(lambda: self.random.randrange(1, 2**32),
                                             lambda n: f"NonZeroU32::new({n}).unwrap()"),
                             "whole({}.get() as u64)")
        if kind == "fieldless":
            names = ["A", "B", "C"][:self.random.choice([2, 3])]
            name = self.define("Plain",
                               f"#[derive(Clone, Copy)] pub enum NAME {{ {','.join(names)} }}")
            return self.leaf(name, pick_from(lambda: self.random.choice(names),
                                             lambda word: f"{name}::{word}"), "whole({} as u64)")
        return self.leaf(kind, pick_from(lambda: f"text {self.random.randrange(999)}",
                                         lambda text: f'"{text}"'),
                         "whole({}.len() as u64)", "whole({}.as_ptr() as u64)")

    def fields(self, depth: int, follows: bool, counts: list[int], are_named: bool) -> Fields:
        return Fields([self.type(depth + 1, follows) for _ in range(self.random.choice(counts))],
                      are_named)

    def product(self, name: str, fields: Fields, is_packed: bool = False) -> Type:
        def make() -> tuple[str, Any]:
            code, value = fields.make()
            return name * (name[0] != "(") + code, value

        def use(place: str, share: float) -> str:
            return "".join(f"{{ let copy = {place}.{field}; {of.use('copy', share)} }} "
                           if is_packed else of.use(f"({place}.{field})", share)
                           for field, of in zip(fields.names, fields.types))
        return Type(name, make, use, all(of.is_copy for of in fields.types))

    def struct(self, depth: int, follows: bool) -> Type:
        fields = self.fields(depth, follows, [1, 1, 2, 2, 2, 3, 4], self.chance(0.7))
        is_copy = all(of.is_copy for of in fields.types)
        layout = self.random.choice(["", "", "", "", "C", "C", "align(16)" * (depth == 0),
                                     "packed" * is_copy])
        declared = fields.spell([of.name for of in fields.types]) + ";" * (not fields.are_named)
        name = self.define("Record", "#[derive(Clone, Copy)] " * is_copy +
                           f"#[repr({layout})] " * bool(layout) + f"pub struct NAME {declared}")
        return self.product(name, fields, layout == "packed")

    def tuple_type(self, depth: int, follows: bool) -> Type:
        fields = self.fields(depth, follows, [0, 1, 2, 2, 2, 3], False)
        return self.product(fields.spell([of.name for of in fields.types]), fields)

    def sum(self, name: str, variants: dict[str, Fields]) -> Type:
        path = name.split("<")[0]

        def make() -> tuple[str, Any]:
            word = self.random.choice([word for word, fields in variants.items()
                                       if all(of.name != "Never" for of in fields.types)])
            fields = variants[word]
            code, value = fields.make() if fields.types else ("", {})
            held = list(value.values())
            shown = value if fields.are_named else held[0] if len(held) == 1 else held
            if path == "Option":
                return f"<{name}>::{word}{code}", shown if held else None
            return f"{name.replace('<', '::<', 1)}::{word}{code}", {word: shown} if held else word

        def use(place: str, share: float) -> str:
            arms = ""
            for word, fields in variants.items():
                bound = [f"v{i}" for i in range(len(fields.types))]
                reads = "".join(of.use(f"(*{v})", share) for v, of in zip(bound, fields.types))
                arms += (f"{path}::{word}{fields.spell(bound) * bool(bound)} => "
                         f"{{ whole({len(arms)}); {reads} }} ")
            return f"match &{place} {{ {arms} }} " if share == 1 or self.chance(0.7) else ""
        return Type(name, make, use, all(of.is_copy for v in variants.values() for of in v.types))

    def enum(self, depth: int, follows: bool) -> Type:
        first = self.fields(depth, follows, [1, 1, 1, 2], self.chance(0.3))
        variants = {"V0": first}
        for i in range(1, self.random.choice([1, 2, 2, 3, 4])):
            variants[f"V{i}"] = (first if self.chance(0.2) else
                                 self.fields(depth, follows, [0, 0, 1, 1, 2], self.chance(0.3)))
        is_copy = all(of.is_copy for fields in variants.values() for of in fields.types)
        declared = [word + fields.spell([of.name for of in fields.types]) * bool(fields.types)
                    for word, fields in variants.items()]
        self.random.shuffle(declared)
        layout = self.random.choice([""] * 6 + ["#[repr(C)] ", "#[repr(u8)] ", "#[repr(i16)] "])
        return self.sum(self.define("Choice", "#[derive(Clone, Copy)] " * is_copy +
                                    f"{layout}pub enum NAME {{ {', '.join(declared)} }}"), variants)

    def option(self, depth: int, follows: bool) -> Type:
        held = self.type(depth + 1, follows)
        return self.sum(f"Option<{held.name}>", {"None": Fields([]), "Some": Fields([held])})

    def result(self, depth: int, follows: bool) -> Type:
        never = Type("Never", lambda: ("", None), lambda place, share: "")
        good = self.type(depth + 1, follows)
        bad = never if self.chance(0.15) else self.type(depth + 1, follows)
        return self.sum(f"Result<{good.name}, {bad.name}>",
                        {"Ok": Fields([good]), "Err": Fields([bad])})

    def sequence(self, depth: int, follows: bool) -> Type:
        count = self.random.choice([1, 2, 3])
        name, spelling = self.random.choice([(f"[{{}}; {count}]", "[{}]")] * 2 + [
            ("Vec<{}>", "vec![{}]"), ("&'static [{}]", "&*Vec::leak(vec![{}])")])
        element = self.type(max(depth + 1, 2), follows and name[0] == "[")

        def make() -> tuple[str, Any]:
            made = [element.make() for _ in range(count)]
            return spelling.format(", ".join(code for code, _ in made)), [v for _, v in made]
        return Type(name.format(element.name), make,
                    lambda place, share: "".join(element.use(f"{place}[{i}]", share)
                                                 for i in range(count)),
                    name[0] == "&" or (name[0] == "[" and element.is_copy))

    def pointer(self, depth: int, follows: bool) -> Type:
        if not follows or self.chance(0.2):
            text = f"owned {self.random.randrange(999)}"
            return Type("String", lambda: (f'String::from("{text}")', text),
                        lambda place, share: f"escape(&{place}); " * self.chance(share), False)
        target = self.type(depth + 1, False)
        name, spelling = self.random.choice([("&'static {}", "&*Box::leak(Box::new({}))")] * 3 + [
            (f"{owner}<{{}}>", f"{owner}::new({{}})") for owner in ("Box", "Rc", "Arc")])

        def make() -> tuple[str, Any]:
            code, value = target.make()
            return spelling.format(code), value
        if target.name == "()":
            return target
        return Type(name.format(target.name), make,
                    lambda place, share: target.use(f"(*{place})", share), name[0] == "&")

    def type(self, depth: int = 0, follows: bool = True) -> Type:
        """graft follows one level of pointers."""
        if self.chance([0.35, 0.7, 0.9, 1][depth]):
            return self.scalar()
        kinds = [self.struct] * 3 + [self.tuple_type, self.enum, self.enum, *[self.option] * 2,
                                     self.result, self.sequence, self.pointer, self.pointer]
        return self.random.choice(kinds)(depth, follows)

    def use(self, of: Type, name: str) -> str:
        share = self.random.choice([1, 1, 1, 0.5, 0, None])
        return f"escape(&{name}); " if share is None else of.use(name, share) if share else ""

    def add_function(self, number: int) -> None:
        kind = self.random.choice(["plain"] * 4 + ["method", "generic", "track_caller", "exported",
                                                   "C", "exported C", "closure", "closure"])
        parameters = {f"p{i}": self.type()
                      for i in range(self.random.choice([0, 1, 2, 2, 3, 4, 9]))}
        result = self.type() if self.chance(0.8) else None
        self.opaque_share = self.random.choice([1, 1, 0.5])
        returned, value = result.make() if result else ("", NO_RESULT)
        body = f"whole({number}); {''.join(self.use(of, p) for p, of in parameters.items())}"
        listed = "".join(f"{name}: {of.name}, " for name, of in parameters.items())
        arrow = f" -> {result.name}" if result else ""
        name = f"random_{number}"
        callee, first, first_value = f"traced::{name}", "", {}
        if kind == "closure":
            captured = [self.type(1) for _ in range(self.random.choice([0, 1, 1, 2]))]
            trait = self.random.choice(["Fn", "FnOnce"])
            bound = f"{trait}({', '.join(of.name for of in parameters.values())}){arrow}"
            setup = "".join(f"let c{i} = {of.make()[0]}; " for i, of in enumerate(captured))
            reads = "".join(of.use(f"c{i}", 1) for i, of in enumerate(captured))
            self.traced.append(f"#[inline(always)] pub fn {name}() -> impl {bound} {{ {setup}"
                               f"#[inline(always)] fn bind<F: {bound}>(f: F) -> F {{ f }} bind("
                               f"#[inline(never)] move |{listed}| "
                               f"{{ {reads}{body}{returned} }}) }}")
            callee += "()"
            first_value = {"arg0": ANY}
        else:
            head = {"track_caller": "#[track_caller] pub", "C": 'pub extern "C"'}.get(kind, "pub")
            if "exported" in kind:
                head = f'#[export_name = "random_as_{name}"] pub' + ' extern "C"' * ("C" in kind)
            if kind == "track_caller":
                body += "whole(std::panic::Location::caller().line() as u64); "
            if kind == "generic":
                name, listed = f"{name}<F: Fn(u32) -> u32>", f"f: F, {listed}"
                body += "whole(f(opaque(1)) as u64); "
                first = self.random.choice(["item, ", "opaque(item as fn(u32) -> u32), "])
                first_value = {"f": ANY}
            elif kind == "method":
                owner = self.struct(1, False)
                code, first_value["self"] = owner.make()
                borrow = self.random.choice(["&", "&mut ", ""])
                listed, first = f"{borrow}self, {listed}", f"{borrow}{code}, "
                body += self.use(owner, "(*self)" if borrow else "self")
                callee = f"{owner.name}::{name}"
            text = f"#[inline(never)] {head} fn {name}({listed}){arrow} {{ {body}{returned} }}"
            self.traced.append(f"impl {owner.name} {{ {text} }}" if kind == "method" else text)
            if kind in ("plain", "C") and self.chance(0.3):
                pointer = f"fn({', '.join(of.name for of in parameters.values())}){arrow}"
                callee = f"opaque({callee} as {head[4:]} {pointer})"
        for _ in range(self.random.choice([1, 1, 2])):
            self.opaque_share = self.random.choice([1, 1, 0.5, 0])
            made = {name: of.make() for name, of in parameters.items()}
            call = f"let r = {callee}({first}{', '.join(code for code, _ in made.values())}); "
            self.callers.append(call + (self.use(result, "r") if result else ""))
            self.calls.append(Call(number, first_value | {name: value for name, (_, value)
                                                          in made.items()},
                                   NO_RESULT if result and result.name == "()" else value))

    @classmethod
    def make(cls, work: Workspace, build: Build, seed: int, functions: int) -> Program:
        self = cls(seed)
        for number in range(functions):
            self.add_function(number)
        source = work.write("random.rs", "\n".join([
            "#![allow(warnings)]", WITHOUT_STD * (build.flags == QUICK_LTO), PRELUDE,
            *self.definitions, "mod traced { use super::*;", *self.traced, "}",
            *(f"#[inline(never)] fn call_{i}() {{ {code}}}"
              for i, code in enumerate(self.callers)),
            f"fn main() {{ {''.join(f'call_{i}(); ' for i in range(len(self.callers)))}}}"]))
        work.run(build.compiler, "--edition=2021", "-g", *build.flags.split(), source,
                 "-o", "random", as_caller=True, env={"RUSTC_BOOTSTRAP": "1"})
        return Program(work / "random", "random:random*random_[0-9]*", self.calls)


LTO = "-Copt-level=2 -Clto"
QUICK_LTO = f"{LTO} -Cpanic=abort"
LEVELS = {"-Copt-level=0": "-O0", "-Copt-level=2": "-O2"}
MORE = ["-Copt-level=1", "-Copt-level=3 -Ccodegen-units=1", "-Copt-level=s -Cpanic=abort",
        "-Copt-level=0 -Cforce-frame-pointers", "-Copt-level=2 -Cforce-frame-pointers",
        "-Copt-level=2 -Csymbol-mangling-version=v0"]
BUILDS = [Build("Rust", compiler, flags, Generator.make, (LEVELS | {lto: "LTO"}).get(flags))
          for compiler, lto in [("/usr/bin/rustc", QUICK_LTO), (TOOLCHAINS / "rust/bin/rustc", LTO)]
          for flags in [*LEVELS, *sorted({LTO, lto}), *MORE]]
