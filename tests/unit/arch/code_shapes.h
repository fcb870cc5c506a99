// The steps that generated functions are made of: short runs of instructions that leave the stack
// as it was.
#pragma once

#include "made_image.h"

// What the four bytes `@@@@` in a step point to, or the distance of the branch that ends it.
enum link {
    LINK_NONE,
    LINK_VARIABLE,
    LINK_FORWARD,  // a later step of this function or any of a later one
    LINK_BACKWARD, // a step of this function; `@@@@` is the fuel
    LINK_FUNCTION, // a later one
    LINK_SLOT,     // that holds the address of a later function
    LINK_TABLE,    // whose second entry is a later step of this function
    LINK_LABEL,    // a later step of this function
    LINK_DATA,     // that follows the step's instructions
};

// What a run must have met at least once, in a function whose exits are known.
enum feature {
    FEATURE_NONE,
    FEATURE_COLD_EXIT,
    FEATURE_SHARED_EXIT,
    FEATURE_CONDITIONAL_EXIT,
    FEATURE_FALL,
    FEATURE_REGISTER_JUMP,
    FEATURE_MEMORY_JUMP,
    FEATURE_STACK_JUMP,
    FEATURE_SLOT_JUMP,
    FEATURE_TABLE,
    FEATURE_RETPOLINE,
    FEATURE_INLINE_RETPOLINE,
    FEATURE_RETURN_THUNK,
    FEATURE_INLINE_RETURN_THUNK,
    FEATURE_DATA_AFTER_JUMP,
    FEATURE_DATA_AFTER_RETURN,
    FEATURE_COUNT,
};

struct shape {
    struct bytes bytes;
    enum link link;
    uint8_t trailing; // bytes of the instruction after its `@@@@`
    uint8_t branch;   // the short opcode of a branch that follows the bytes
    enum feature feature;
    const struct shape *thunk; // where that branch leads
};

// call 2f; 1: pause; lfence; jmp 1b; 2:
#define SPECULATION_TRAP "\xe8\7\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9"
#define RETPOLINE SPECULATION_TRAP "\x48\x89\x04\x24\xc3"        // mov [rsp], rax; ret
#define RETURN_THUNK SPECULATION_TRAP "\x48\x8d\x64\x24\x08\xc3" // lea rsp, [rsp+8]; ret
// lea rdx, [rip]; movsxd rax, [rdx+4]; add rax, rdx
#define LOAD_CASE "\x48\x8d\x15@@@@\x48\x63\x42\x04\x48\x01\xd0"
#define LOAD_ADDRESS "\x48\x8d\x05@@@@" // lea rax, [rip]

static const struct shape retpoline = {.bytes = BYTES(RETPOLINE)};
static const struct shape return_thunk = {.bytes = BYTES(RETURN_THUNK)};

static const struct shape shapes[] = {
    {.bytes = BYTES("\x90")},                     // nop
    {.bytes = BYTES("\xf5")},                     // cmc
    {.bytes = BYTES("\x92")},                     // xchg eax, edx
    {.bytes = BYTES("\x53\x5e")},                 // push rbx; pop rsi
    {.bytes = BYTES("\x11\xf8")},                 // adc eax, edi
    {.bytes = BYTES("\x31\xc9")},                 // xor ecx, ecx
    {.bytes = BYTES("\x49\x19\xd7")},             // sbb r15, rdx
    {.bytes = BYTES("\x0f\x9c\xc3")},             // setl bl
    {.bytes = BYTES("\x48\x8d\x7c\xb0\x07")},     // lea rdi, [rax+rsi*4+7]
    {.bytes = BYTES("\x81\xf2\xeb\xfc\x74\xfb")}, // xor edx, bytes that look like branches
    {.bytes = BYTES("\x66\x48\x0f\x6e\xc0\x66\x48\x0f\x7e\xc5")}, // movq xmm0, rax; movq rbp, xmm0
    {.bytes =
         BYTES("\x89\x44\x24\xf8\x90\x13\x54\x24\xf8")}, // mov [rsp-8], eax; nop; adc edx, [rsp-8]
    {.bytes = BYTES("\x6a\x27\x58\x0f\x05\x31\xc9\x41\x89\xcb")},  // getpid; clear rcx and r11
    {.bytes = BYTES("\xe8\0\0\0\0\x5e")},                          // call next; pop rsi
    {BYTES("\x03\x05@@@@"), .link = LINK_VARIABLE},                // add eax, [rip]
    {BYTES("\x4c\x8d\x05@@@@"), .link = LINK_VARIABLE},            // lea r8, [rip]
    {BYTES("\x83\x3d@@@@\x2a"), LINK_VARIABLE, .trailing = 1},     // cmp [rip], 42
    {BYTES("\x81\x15@@@@\1\2\3\4"), LINK_VARIABLE, .trailing = 4}, // adc [rip], imm32
    {BYTES(""), LINK_FORWARD, .branch = 0x72},                     // jb
    {BYTES(""), LINK_FORWARD, .branch = 0x75},                     // jne
    {BYTES(""), LINK_FORWARD, .branch = 0x78},                     // js
    {BYTES(""), LINK_FORWARD, .branch = 0xeb},                     // jmp
    {BYTES(""), LINK_FORWARD, .branch = 0xe3},                     // jrcxz
    {BYTES(""), LINK_FORWARD, .branch = 0xe2},                     // loop
    {BYTES("\xff\x0d@@@@"), LINK_BACKWARD, .branch = 0x7f},        // dec [fuel]; jg
    {BYTES("\xff\x0d@@@@"), LINK_BACKWARD, .branch = 0x79},        // dec [fuel]; jns
    {BYTES("\xe8@@@@"), .link = LINK_FUNCTION},                    // call
    {BYTES("\x48\x8d\x05@@@@\xff\xd0"), .link = LINK_FUNCTION},    // lea rax, [rip]; call rax
    {BYTES("\xff\x15@@@@"), .link = LINK_SLOT},                    // call [rip]
    {BYTES("\xff\x35@@@@\xff\x14\x24\x5f"), .link = LINK_SLOT}, // push [rip]; call [rsp]; pop rdi
    {BYTES("\x74\x01\xf0\xff\x05@@@@"),
     .link = LINK_VARIABLE}, // je past the prefix; lock inc [rip]
    {BYTES(LOAD_CASE "\xff\xe0"), LINK_TABLE, .feature = FEATURE_TABLE}, // jmp rax
    // add eax, [rip]; jmp
    {BYTES("\x03\x05@@@@"), LINK_DATA, .branch = 0xeb, .feature = FEATURE_DATA_AFTER_JUMP},
    // add edx, [rax]; jmp
    {BYTES(LOAD_ADDRESS "\x03\x10"), LINK_DATA, .branch = 0xeb, .feature = FEATURE_DATA_AFTER_JUMP},
};

// These hide code from graft, so that it may have to give up on the exits.
static const struct shape rare_shapes[] = {
    {BYTES(LOAD_ADDRESS "\xff\xe0"), .link = LINK_LABEL}, // jmp rax
    {BYTES(LOAD_CASE), LINK_TABLE, .branch = 0xeb, .thunk = &retpoline},
    {BYTES("\xff\x35@@@@\xc3"), .link = LINK_SLOT}, // push [rip]; ret
};

// Other ways out than a plain `ret`.
static const struct shape leaving_shapes[] = {
    {BYTES("\xe9@@@@"), .link = LINK_FUNCTION},                                        // jmp
    {BYTES("\x0f\x82@@@@"), .link = LINK_FUNCTION},                                    // jb
    {BYTES("\xff\x25@@@@"), LINK_SLOT, .feature = FEATURE_SLOT_JUMP},                  // jmp [rip]
    {BYTES(LOAD_ADDRESS "\xff\xe0"), LINK_FUNCTION, .feature = FEATURE_REGISTER_JUMP}, // jmp rax
    // lea r11, [rip]; jmp r11
    {BYTES("\x4c\x8d\x1d@@@@\x41\xff\xe3"), LINK_FUNCTION, .feature = FEATURE_REGISTER_JUMP},
    {BYTES(LOAD_ADDRESS "\xff\x20"), LINK_SLOT, .feature = FEATURE_MEMORY_JUMP}, // jmp [rax]
    // push 2; pop rcx; jmp [rax+rcx*8-16]
    {BYTES(LOAD_ADDRESS "\x6a\x02\x59\xff\x64\xc8\xf0"), LINK_SLOT, .feature = FEATURE_MEMORY_JUMP},
    // push [rip]; pop rsi; jmp [rsp-8]
    {BYTES("\xff\x35@@@@\x5e\xff\x64\x24\xf8"), LINK_SLOT, .feature = FEATURE_STACK_JUMP},
    {BYTES(LOAD_ADDRESS), LINK_FUNCTION, .branch = 0xeb, .feature = FEATURE_RETPOLINE,
     .thunk = &retpoline},
    {BYTES(LOAD_ADDRESS RETPOLINE), LINK_FUNCTION, .feature = FEATURE_INLINE_RETPOLINE},
    {BYTES(""), .branch = 0xeb, .feature = FEATURE_RETURN_THUNK, .thunk = &return_thunk},
    {BYTES(RETURN_THUNK), .feature = FEATURE_INLINE_RETURN_THUNK},
    // add eax, [rip]; ret
    {BYTES("\x03\x05@@@@\xc3"), LINK_DATA, .feature = FEATURE_DATA_AFTER_RETURN},
    // add edx, [rax]; ret
    {BYTES(LOAD_ADDRESS "\x03\x10\xc3"), LINK_DATA, .feature = FEATURE_DATA_AFTER_RETURN},
};

// What data is made of: it looks like returns, filler, branches, the start of a long instruction,
// or nothing.
static const struct bytes decoys[] = {
    BYTES("\xc3"),
    BYTES("\xc3\x90\x90\x90\x90\x90\x90"),
    BYTES("\x90\x90\x90\x90\x90\x90"),
    BYTES("\xcc\xcc\xcc\xcc\xcc"),
    BYTES("\x0f\x1f\x44\0\0"),
    BYTES("\xeb\xf4"),
    BYTES("\x74\x08"),
    BYTES("\xe9\xf0\xff\xff\xff"),
    BYTES("\xe9\x09\0\0\0"),
    BYTES("\xff\xe0"),
    BYTES("\x48\xb8"),
    BYTES("\x06"),
};

static const struct shape landing = {.bytes = BYTES("\xf3\x0f\x1e\xfa")}; // endbr64
static const struct shape ending = {.bytes = BYTES("\xc3")};              // ret
