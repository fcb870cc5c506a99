// Goroutines that end, each after a nil pointer has made a function's first instruction fault.
package main

import "fmt"

//go:noinline
func first(numbers *[4]int) int { return numbers[0] }

//go:noinline
func attempt(recovered chan<- bool) {
	defer func() { recovered <- recover() != nil }()
	first(nil)
}

func main() {
	recovered := make(chan bool)
	count := 0
	for i := 0; i < 8; i++ {
		go attempt(recovered)
		if <-recovered {
			count++
		}
	}
	fmt.Println(count, "recovered")
}
