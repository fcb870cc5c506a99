// Goroutines that end, each after a nil pointer has made a function's first instruction fault.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func first(numbers *[4]int) int { return numbers[0] }

//go:noinline
func attempt(recovered chan<- bool) {
	defer func() {
		for depth := 0; ; depth++ {
			_, file, line, ok := runtime.Caller(depth)
			if !ok {
				break
			}
			fmt.Println(file, line)
		}
		recovered <- recover() != nil
	}()
	first(nil)
}

type counter struct{ total int }

//go:noinline
func (c *counter) Add(amount int) { c.total += amount }

var tally = &counter{}

// Calls through this go by a table that only the runtime fills.
var adder interface{} = tally

func main() {
	recovered := make(chan bool)
	for i := 0; i < 8; i++ {
		go attempt(recovered)
		if <-recovered {
			adder.(interface{ Add(int) }).Add(1)
		}
	}
	fmt.Println(tally.total, "recovered")
}
