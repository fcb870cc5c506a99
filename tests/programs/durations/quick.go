// Calls a function that takes no time.
package main

//go:noinline
func Echo(number int) int {
	return number
}

func main() {
	for i := 0; i < 200; i++ {
		Echo(i)
	}
}
