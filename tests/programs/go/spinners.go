// Goroutines that spin in small loops and check their own sums, so most of them are parked at some
// instruction of a loop. Arguments: their number, then any of "gc", "profile" and "idle".
// For each byte of input it prints "done N" once every goroutine has made another round.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const steps = 20000

//go:noinline
func spin(count uint32) uint32 {
	a, b := uint32(1), uint32(2)
	for i := uint32(0); i < count; i++ {
		a *= b
		a += i
		b ^= a
		b *= a
		b += i
		a ^= b
		a *= a
		a += b
		b -= i
	}
	return a + b
}

// Never yields of its own accord while `isCalm` is 0.
func work(rounds *uint64, isCalm *uint32, expected uint32) {
	for {
		if spin(steps) != expected {
			panic("wrong sum")
		}
		atomic.AddUint64(rounds, 1)
		if atomic.LoadUint32(isCalm) != 0 {
			runtime.Gosched()
		}
	}
}

// The flag is in the file "calm", so that a test can set it without waiting for Go's scheduler.
func mapFlag() *uint32 {
	file, _ := os.Create("calm")
	file.Truncate(4)
	bytes, _ := syscall.Mmap(int(file.Fd()), 0, 4, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_SHARED)
	return (*uint32)(unsafe.Pointer(&bytes[0]))
}

func collect() {
	for stacks := make([]byte, 1<<20); ; runtime.GC() {
		runtime.Stack(stacks, true)
	}
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	has := map[string]bool{}
	for _, word := range os.Args[2:] {
		has[word] = true
	}
	if has["profile"] {
		pprof.StartCPUProfile(io.Discard)
	}
	if has["gc"] {
		go collect()
	}
	for i := 0; has["idle"] && i < 5000; i++ {
		go time.Sleep(time.Hour)
	}
	rounds, isCalm, expected := make([]uint64, count), mapFlag(), spin(steps)
	for i := range rounds {
		go work(&rounds[i], isCalm, expected)
	}
	for done := 0; ; done++ {
		atomic.StoreUint32(isCalm, 1)
		for i := range rounds {
			for seen := atomic.LoadUint64(&rounds[i]); atomic.LoadUint64(&rounds[i]) == seen; {
				runtime.Gosched()
			}
		}
		atomic.StoreUint32(isCalm, 0)
		if done == 0 {
			runtime.Gosched() // it runs again once the others have been preempted
		}
		fmt.Println("done", done)
		if n, _ := os.Stdin.Read(make([]byte, 1)); n == 0 {
			return
		}
	}
}
