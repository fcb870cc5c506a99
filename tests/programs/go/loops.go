// Collects garbage while a goroutine is in a small loop, which only a signal can preempt.
// Arguments: the name of the loop, and the number of collections. It prints how long they took.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sort"
	"strconv"
	"sync/atomic"
	"time"
)

type node struct{ next *node }

var (
	flag uint32
	ring node
)

//go:noinline
func Forever() {
	for {
	}
}

//go:noinline
func Global() {
	for atomic.LoadUint32(&flag) == 0 {
	}
}

//go:noinline
func Pointer(flag *uint32) {
	for atomic.LoadUint32(flag) == 0 {
	}
}

//go:noinline
func Swap(flag *uint32) {
	for !atomic.CompareAndSwapUint32(flag, 1, 2) {
	}
}

//go:noinline
func Count(n uint64) uint64 {
	for n != 0 {
		n += 2
	}
	return n
}

//go:noinline
func Chase(at *node) {
	for at != nil {
		at = at.next
	}
}

//go:noinline
func Sum(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i
	}
	return
}

//go:noinline
func IsSet() bool { return atomic.LoadUint32(&flag) != 0 }

// Its callee has no stack check, and so never yields.
//
//go:noinline
func Poll() {
	for !IsSet() {
	}
}

func main() {
	ring.next = &ring
	go map[string]func(){
		"Forever": Forever,
		"Global":  Global,
		"Pointer": func() { Pointer(&flag) },
		"Swap":    func() { Swap(&flag) },
		"Count":   func() { Count(1) },
		"Chase":   func() { Chase(&ring) },
		"Sum":     func() { Sum(1 << 62) },
		"Poll":    Poll,
	}[os.Args[1]]()
	count, _ := strconv.Atoi(os.Args[2])
	times := make([]int, count)
	for i := range times {
		time.Sleep(time.Millisecond)
		start := time.Now()
		runtime.GC()
		times[i] = int(time.Since(start).Microseconds())
	}
	sort.Ints(times)
	fmt.Println("collected: median", times[count/2], "us, most", times[count-1], "us")
}
