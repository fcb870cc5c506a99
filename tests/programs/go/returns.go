// Runs the scene that its argument names. A goroutine that matters prints its id and its part.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var group sync.WaitGroup

func start(part interface{}, body func()) {
	group.Add(1)
	go func() {
		defer group.Done()
		if part != nil {
			text := make([]byte, 64)
			fmt.Println(strings.Fields(string(text[:runtime.Stack(text, false)]))[1], part)
		}
		body()
	}()
}

//go:noinline
func Leaf(x int) int { return x + 1 }

//go:noinline
func Nest(depth int) int {
	var ballast [200]int
	runtime.Gosched()
	if depth > 1 {
		ballast[depth%200] = Nest(depth - 1)
	}
	return Leaf(ballast[depth%200])
}

// Goes on only once it is on another thread. A goroutine that ends while it is locked to a thread
// takes that thread with it.
//
//go:noinline
func Move(pause time.Duration) {
	for first := syscall.Gettid(); syscall.Gettid() == first; {
		done := make(chan bool)
		go func() {
			if syscall.Gettid() == first {
				runtime.LockOSThread()
			}
			close(done)
		}()
		<-done
	}
	Leaf(0)
	time.Sleep(pause)
}

//go:noinline
func Quick() { Move(0) }

//go:noinline
func Slow() { Move(300 * time.Millisecond) }

// On a busy machine even Quick may be slow.
func timeQuick() {
	begin := time.Now()
	Quick()
	if time.Since(begin) > 200*time.Millisecond {
		fmt.Fprintln(os.Stderr, "held up")
	}
}

var turns int32

// With one processor, only a signal lets the others have their turns.
//
//go:noinline
func Spin(count int32) {
	atomic.AddInt32(&turns, 1)
	for atomic.LoadInt32(&turns) < count {
	}
}

//go:noinline
func Fail(depth int, how func()) {
	if depth > 1 {
		Fail(depth-1, how)
	}
	how()
}

//go:noinline
func Cleanup() { recover() }

//go:noinline
func Guard(how func()) {
	defer Cleanup()
	Fail(3, how)
}

// Calls Leaf from further down the stack than Guard has been.
//
//go:noinline
func deeply(depth int) int {
	if depth == 0 {
		return Leaf(0)
	}
	return deeply(depth-1) + 1
}

//go:noinline
func unguarded(how func()) {
	defer func() { recover() }()
	Fail(3, how)
}

//go:noinline
func Wait(gate chan bool, waiting *sync.WaitGroup) {
	waiting.Done()
	<-gate
	Leaf(0)
}

//go:noinline
func Busy(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum = Leaf(sum)
	}
	return sum
}

var nowhere *int

func busy() {
	for i := 0; i < 4; i++ {
		start(nil, func() {
			for k := 0; k < 500; k++ {
				Busy(500)
				runtime.Gosched()
			}
		})
	}
	group.Wait()
}

var scenes = map[string]func(){
	"nest": func() {
		for depth := 10; depth <= 80; depth += 10 {
			depth := depth
			start(depth, func() { Nest(depth) })
		}
	},
	"move": func() {
		for i := 0; i < 4; i++ {
			start("slow", Slow)
			start("quick", timeQuick)
		}
	},
	"spin": func() {
		runtime.GOMAXPROCS(1)
		for i := 0; i < 4; i++ {
			start("spin", func() { Spin(4) })
		}
	},
	"panic": func() {
		others := runtime.NumGoroutine()
		start("panic", func() { Guard(func() { panic("no") }); deeply(100) })
		start("fault", func() { Guard(func() { *nowhere = 1 }); deeply(100) })
		start("untraced", func() { unguarded(func() { panic("no") }); deeply(100) })
		start("goexit", func() { Guard(runtime.Goexit) })
		// Goexit runs the deferred calls, and so lets main return, before it ends the goroutine.
		group.Wait()
		for runtime.NumGoroutine() > others {
			runtime.Gosched()
		}
	},
	"crowd": func() {
		var waiting sync.WaitGroup
		gate := make(chan bool)
		waiting.Add(100000)
		for i := 0; i < 100000; i++ {
			start(nil, func() { Wait(gate, &waiting) })
		}
		waiting.Wait()
		close(gate)
	},
	"busy": busy,
	"profile": func() {
		pprof.StartCPUProfile(io.Discard)
		busy()
		pprof.StopCPUProfile()
	},
}

func main() {
	scenes[os.Args[1]]()
	group.Wait()
}
