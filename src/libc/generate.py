#!/usr/bin/python3
"""usage: generate.py FOLDER STYLES TABLE_OUTPUT TYPES_OUTPUT COMPILER...

Joins FOLDER's headers.h and functions.txt into the rows of libc/functions.h, as C, and a library
whose DWARF has the type of each function as the typedef graft_NAME. STYLES defines the styles.
"""

import copy
import fnmatch
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'|\w+|\.\.\.|\S')
TYPE_WORDS = {"void", "char", "short", "int", "long", "float", "double", "signed", "unsigned",
              "_Complex", "_Bool"}
DROPPED = {"extern", "__extension__", "__restrict", "restrict", "_Noreturn"}
# With _GNU_SOURCE these are unions of pointers.
REPLACED = {"__SOCKADDR_ARG": ["struct", "sockaddr", "*"],
            "__CONST_SOCKADDR_ARG": ["const", "struct", "sockaddr", "*"]}
FAILURES = {"_": "UNKNOWN", "-1": "MINUS_ONE", "null": "NULL", "negative": "NEGATIVE",
            "short": "SHORT", "end": "END", "errno": "ERRNO", "code": "CODE", "nonzero": "NONZERO",
            "zero": "ZERO", "below1": "BELOW_ONE"}
FORMS = {"address", "list", "text", "wide", "message", "printf", "strings"}

Tokens = list[str]
Note = dict[str, str]  # the members of a struct libc_note; a term is still as the table has it


@dataclass
class Function:
    result: Tokens
    parameters: list[Tokens]
    is_variadic: bool
    notes: dict[int, Note] = field(default_factory=dict)
    facts: Note = field(default_factory=dict)  # members of its struct libc_function


def group_end(tokens: Tokens, start: int) -> int:
    """The index after the bracket that closes the one at `start`."""
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] in "([{") - (tokens[at] in ")]}")
        if not depth:
            return at + 1
    raise ValueError("a bracket is not closed")


def split(tokens: Tokens, separator: str) -> Iterator[Tokens]:
    """Cuts at separators outside brackets. A function's definition is left out."""
    start = at = 0
    while at < len(tokens):
        if tokens[at] == separator:
            yield tokens[start:at]
            start = at = at + 1
        elif tokens[at] in "([{":
            is_body = tokens[at] == "{" and tokens[at - 1] == ")" and tokens[start] != "typedef"
            at = group_end(tokens, at)
            start = at if is_body else start
        else:
            at += 1
    yield tokens[start:]


def without_decoration(tokens: Tokens) -> Tokens:
    bare: Tokens = []
    at = 0
    while at < len(tokens):
        if tokens[at] in ("__attribute__", "__asm__"):
            at = group_end(tokens, at + 1)
            continue
        if tokens[at] not in DROPPED:
            bare += REPLACED.get(tokens[at], [tokens[at]])
        at += 1
    return bare


def read_declarations(text: str) -> dict[str, Function]:
    functions = {}
    for declaration in split(TOKEN.findall(re.sub(r"^\s*#.*", "", text, flags=re.M)), ";"):
        tokens = without_decoration(declaration)
        if "(" not in tokens or {"typedef", "static", "{", "_Static_assert"} & set(tokens):
            continue
        start = tokens.index("(")
        # The functions of _Float32 and its kin are mostly other names of those of float.
        if group_end(tokens, start) != len(tokens) or any("_Float" in word for word in tokens):
            continue
        parameters = [each for each in split(tokens[start + 1:-1], ",") if each != ["void"]]
        is_variadic = ["..."] in parameters
        functions[tokens[start - 1]] = Function(
            tokens[:start - 1], parameters[:len(parameters) - is_variadic], is_variadic)
    return functions


def parameter_name(tokens: Tokens) -> str:
    """Without its leading underscores; empty if it has none."""
    if "(" in tokens:
        name = tokens[tokens.index(")") - 1]
    else:
        words = [word for word in tokens[:(tokens + ["["]).index("[")]
                 if word not in ("const", "volatile")]
        is_named = len(words) > 1 and words[-2] not in ("struct", "union", "enum")
        name = words[-1] if is_named else ""
    return name.lstrip("_") if name.isidentifier() and name not in TYPE_WORDS else ""


class Table:
    def __init__(self, functions: dict[str, Function], styles: set[str]) -> None:
        self.functions = functions
        self.styles = styles
        self.members: list[Note] = []

    def style(self, word: str) -> str:
        if word not in self.styles:
            raise ValueError(f"'{word}' is no style, nor any other word of a note")
        return word

    def find(self, patterns: str) -> Iterator[Function]:
        for pattern in patterns.split():
            is_glob = not pattern.isidentifier()
            names = (fnmatch.filter(self.functions, pattern) if is_glob else
                     [pattern, pattern + "64", pattern + "_unlocked"])
            found = [self.functions[name] for name in names if name in self.functions]
            if not found:
                print(f"functions.txt: no header declares {pattern}", file=sys.stderr)
            yield from found

    def read_note(self, text: str) -> Note:
        text, _, condition = text.partition(" if ")
        note = {}
        for word in text.split():
            if word in ("out", "inout"):
                note["direction"] = f"LIBC_{word.upper()}"
            elif word in FORMS:
                note["form"] = f"LIBC_{word.upper()}"
            elif match := re.fullmatch(r"\+(\w+):(\w+)", word):
                note |= {"name": match[1], "type": match[2]}
            elif match := re.fullmatch(r"\[(\*?[$\w]+)(?:([*<])(\*?[$\w]+))?\]", word):
                note["length"] = match[1]
                if match[2]:
                    note["factor" if match[2] == "*" else "limit"] = match[3]
            elif word != "_":
                note["style"] = self.style(word)
        if condition:
            term, operator, *operands = condition.split() + [""] * (" " not in condition)
            excepted = operands if operator == "not" else ["0"]
            note |= {"condition": term, "mask": operands[0] if operator == "&" else "-1",
                     "excepted": "{" + ", ".join(excepted) + "}",
                     "excepted_count": str(len(excepted))}
        return note

    def read_result(self, text: str) -> Note:
        match = re.fullmatch(r"([-\w]+)(\$\d)?(?: if (\$\d)(?: (\$\d))?)?(?: (\w+))?", text)
        if not match or match[1] not in FAILURES:
            raise ValueError(f"'{text}' is no failure and style")
        facts = {"failure": f"LIBC_FAILS_{FAILURES[match[1]]}"}
        terms = zip(("failure_term", "needed_size", "needed_count"), match.group(2, 3, 4))
        facts |= {key: term for key, term in terms if term}
        if match[5] or match[1] == "code":
            facts["result_style"] = self.style(match[5] or "error_result")
        return facts

    def add_functions(self, row: str) -> None:
        match = re.fullmatch(r"([\w*? ]+?)(?: \((.*)\))?(?: -> (.*?))?(?: ; (glibc|changed))?", row)
        if not match:
            raise ValueError("this is no row")
        notes = [self.read_note(text.strip()) for text in (match[2] or "").split(",")]
        facts = self.read_result(match[3]) if match[3] else {}
        if match[4]:
            facts[{"glibc": "is_glibc_only", "changed": "has_changed"}[match[4]]] = "true"
        for function in self.find(match[1]):
            function.facts |= facts
            for index, note in enumerate(notes):
                if note and (index >= len(function.parameters)) != ("name" in note):
                    raise ValueError(f"note {index + 1} does not fit the parameters")
                if note:
                    function.notes[index] = function.notes.get(index, {}) | note

    def add_fortified(self, row: str) -> None:
        shape, names = row.split(" : ")
        _, place, *declarations = shape.split(" ", 2)
        added = [TOKEN.findall(each) for text in declarations for each in text.split(",")]
        for name in filter(self.functions.__contains__, names.split()):
            function = copy.deepcopy(self.functions[name])
            at = len(function.parameters) if place == "all" else int(place)

            def moved(index: int) -> int:
                return index + len(added) * (index >= at)

            def renumbered(note: Note) -> Note:
                return {key: re.sub(r"\$(\d)", lambda n: f"${moved(int(n[1]) - 1) + 1}", value)
                        for key, value in note.items()}

            function.parameters[at:at] = added
            function.notes = {moved(i): renumbered(note) for i, note in function.notes.items()}
            function.facts = renumbered(function.facts)
            self.functions[f"__{name}_chk"] = function

    def add_member(self, row: str) -> None:
        place, *words = row[1:].split()
        name, _, size = place.partition(":")
        member = {"name": name, "size": size or "0", "is_brief": str(int("brief" in words))}
        self.members.append(member | {"style": self.style(w) for w in words if w != "brief"})

    def read(self, text: str) -> None:
        for row in re.sub(r"\n +", " ", re.sub(r"^#.*", "", text, flags=re.M)).splitlines():
            try:
                if row.startswith("."):
                    self.add_member(row)
                elif row.startswith("fortify "):
                    self.add_fortified(row)
                elif row:
                    self.add_functions(row)
            except ValueError as error:
                sys.exit(f"functions.txt: {row}: {error}")


class Writer:
    """The rows hold offsets and no pointers, so that loading graft relocates none of them."""

    def __init__(self) -> None:
        self.texts = {"": 0}
        self.text_bytes = 1
        self.notes = {"{0}": 0}

    def text(self, text: str) -> int:
        if text not in self.texts:
            self.texts[text] = self.text_bytes
            self.text_bytes += len(text) + 1
        return self.texts[text]

    def value(self, key: str, value: str) -> str:
        if key in ("name", "type", "style", "result_style"):
            return str(self.text(value))
        if key not in ("length", "factor", "limit", "condition", "failure_term", "needed_size",
                       "needed_count"):
            return value
        if value == "r":
            return "{LIBC_RESULT, 0}"
        if "$" not in value:
            return f"{{LIBC_NUMBER, {int(value)}}}"
        kind = "LIBC_POINTED_TO" if value[0] == "*" else "LIBC_PARAMETER"
        return f"{{{kind}, {int(value.lstrip('*$')) - 1}}}"

    def row(self, members: Note) -> str:
        listed = ", ".join(f".{key} = {self.value(key, value)}" for key, value in members.items())
        return "{" + (listed or "0") + "}"

    def write(self, table: Table) -> str:
        functions, parameters = [], []
        for name, function in sorted(table.functions.items()):
            count = max([len(function.parameters), *(index + 1 for index in function.notes)])
            functions.append(self.row(function.facts | {
                "name": name, "first_parameter": str(len(parameters)),
                "fixed_count": str(len(function.parameters)), "parameter_count": str(count)}))
            for index in range(count):
                note = dict(function.notes.get(index, {}))
                own_name = note.pop("name", None) or parameter_name(function.parameters[index])
                number = self.notes.setdefault(self.row(note), len(self.notes))
                parameters.append(self.row({"name": own_name, "note": str(number)}))
        arrays = {"struct libc_function libc_functions": functions,
                  "struct libc_parameter libc_parameters": parameters,
                  "struct libc_note libc_notes": list(self.notes),
                  "struct libc_member libc_members": [self.row(each) for each in table.members]}
        lines = ['#include "libc/table.h"', "#include <fcntl.h>"]
        for declaration, rows in arrays.items():
            lines += [f"const {declaration}[] = {{", *(row + "," for row in rows), "};"]
        lines += ["const char libc_texts[] =", *(f'"{text}\\0"' for text in self.texts), ";",
                  f"const size_t libc_function_count = {len(functions)};",
                  f"const size_t libc_member_count = {len(table.members)};"]
        return "\n".join(lines) + "\n"


def typedef(name: str, function: Function) -> str:
    parameters = [" ".join(each) for each in function.parameters] + ["..."] * function.is_variadic
    return f"typedef {' '.join(function.result)} graft_{name}({', '.join(parameters) or 'void'});\n"


def main() -> None:
    folder, styles, table_output, types_output = map(Path, sys.argv[1:5])
    compiler = [*sys.argv[5:], "-std=gnu11", "-w"]
    headers = subprocess.run([*compiler, "-D_GNU_SOURCE", "-E", "-P", "-xc", folder / "headers.h"],
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    style_names = set(re.findall(r'\{"(\w+)", STYLE_', styles.read_text()))
    table = Table(read_declarations(headers), style_names)
    table.read((folder / "functions.txt").read_text())
    table_output.write_text(Writer().write(table))
    source = headers + "".join(typedef(*each) for each in table.functions.items())
    subprocess.run([*compiler, "-g", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib",
                    f"-fdebug-prefix-map={Path.cwd()}=.", "-xcpp-output", "-", "-o", types_output],
                   check=True, input=source, text=True)


if __name__ == "__main__":
    main()
