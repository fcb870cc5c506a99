// Passes deep values on small stacks that keep moving, while the collector runs and goroutines are
// preempted. It checks its own data, and prints a sum of it.
package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

type Link struct {
	Depth int
	Cause error
}

func (l *Link) Error() string { return "link" }

type Cargo struct {
	Owner  int
	Tables map[string][][]any
	Cause  error
}

// It points into the stack, which grows before the call returns.
//
//go:noinline
func Fill(counter *int, owner int) {
	*counter = owner + grow(60)
}

//go:noinline
func grow(n int) int {
	var room [64]int
	room[n] = 1
	if n == 0 {
		return 0
	}
	return grow(n-1) * room[n]
}

//go:noinline
func Carry(depth int, cargo *Cargo, local []int) (int, error) {
	if local[0] != cargo.Owner || local[1] != depth {
		panic("the stack has changed")
	}
	if depth == 0 {
		return cargo.Owner, cargo.Cause
	}
	next := [2]int{cargo.Owner, depth - 1}
	return Carry(depth-1, cargo, next[:])
}

func work(owner int) int {
	cargo := &Cargo{Owner: owner, Tables: map[string][][]any{"t": {{owner, fmt.Sprint(owner)}}}}
	for i := 0; i < 20; i++ {
		cargo.Cause = &Link{i, cargo.Cause}
	}
	sum, _ := Carry(20, cargo, []int{owner, 20})
	counter := -1
	Fill(&counter, owner)
	return sum + counter
}

func main() {
	debug.SetGCPercent(1)
	go func() {
		for {
			runtime.GC()
		}
	}()
	sums := make([]int, 200)
	var group sync.WaitGroup
	for owner := range sums {
		group.Add(1)
		go func(owner int) {
			defer group.Done()
			sums[owner] = work(owner)
		}(owner)
	}
	group.Wait()
	fmt.Println(sums)
}
