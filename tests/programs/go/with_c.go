// Makes a build use cgo and the C linker. Its C code keeps a value below the stack pointer.
package main

/*
__attribute__((noinline)) static long keep(long value)
{
    __asm__ volatile("mov %0, -16(%%rsp)\n"
                     ".globl red_zone_in_use\n"
                     "red_zone_in_use: .nops 8\n"
                     "mov -16(%%rsp), %0"
                     : "+a"(value));
    return value;
}
*/
import "C"

func init() {
	if C.keep(42) != 42 {
		panic("the red zone has changed")
	}
}
