// Reaches Leaf, and some of the runtime's own functions, by every kind of stack.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

var scenes = map[string]func(){
	"deep":    func() { Descend(40) },
	"panic":   Fault,
	"collect": runtime.GC,
	"signal":  Signal,
}

var nowhere *int
var total int

//go:noinline
func Leaf(n int) int {
	total += n // the line probe
	return total
}

// The frames are large, so that the stack moves on the way down.
//
//go:noinline
func Descend(n int) int {
	var room [200]int
	room[n] = n
	if n == 0 {
		return Leaf(1)
	}
	return Descend(n-1) + room[total]
}

//go:noinline
func Fault() {
	defer func() {
		recover()
		Leaf(2)
	}()
	total = *nowhere // the fault
}

//go:noinline
func Signal() {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, syscall.SIGUSR1)
	runtime.LockOSThread()
	syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	<-arrived
}

//go:noinline
func Play(name string, done chan bool) {
	scenes[name]()
	done <- true
}

func main() {
	done := make(chan bool)
	for _, name := range os.Args[1:] {
		go Play(name, done)
		<-done
	}
	Leaf(0)
}
