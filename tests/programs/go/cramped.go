// Reads its input on the main thread, with almost none of the goroutine's stack left.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

// A stack of this size is aligned to it.
const stackBytes = 8192

var input byte

func init() { runtime.LockOSThread() }

// It has no stack check, so its frame comes out of the reserve that Go leaves for such functions.
//
//go:noinline
//go:nosplit
func wait(index int) byte {
	var frame [400]byte
	frame[index%len(frame)] = 1
	syscall.RawSyscall(syscall.SYS_READ, 0, uintptr(unsafe.Pointer(&input)), 1)
	return frame[0]
}

//go:noinline
func descend() {
	var local byte
	if left := uintptr(unsafe.Pointer(&local)) % stackBytes; left > 1000 {
		descend()
	} else {
		wait(int(left))
	}
}

func main() {
	fmt.Println("waiting")
	descend()
}
