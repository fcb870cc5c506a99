// The psABI's DWARF numbers for the registers that the calling convention names.
#pragma once

enum {
    DWARF_RAX = 0,
    DWARF_RDX = 1,
    DWARF_RCX = 2,
    DWARF_RBX = 3,
    DWARF_RSI = 4,
    DWARF_RDI = 5,
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_R8 = 8,
    DWARF_R9 = 9,
    DWARF_R10 = 10,
    DWARF_R11 = 11,
    DWARF_XMM0 = 17,
    DWARF_ST0 = 33,

    // A bit for each: those three, and R12 to R15.
    DWARF_CALLEE_SAVED = 1 << DWARF_RBX | 1 << DWARF_RBP | 1 << DWARF_RSP | 0xf000,
};
