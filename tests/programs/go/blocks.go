// Copies and clears a block, for which Go up to 1.25 calls into runtime.duffcopy and duffzero, and
// checks that the frame pointer is the same afterwards.
package main

import (
	"fmt"
	"unsafe"
)

var from, to [40]uint64

// The caller's frame pointer is saved just above the last local. The result is inverted, so that no
// register holds a copy by chance.
//
//go:noinline
//go:nosplit
func framePointer() uintptr {
	var local uintptr
	return ^*(*uintptr)(unsafe.Add(unsafe.Pointer(&local), 8))
}

//go:noinline
func copyBlock() bool {
	before := framePointer()
	to = from
	from = [40]uint64{}
	return framePointer() == before
}

func main() {
	fmt.Println("intact:", copyBlock())
}
