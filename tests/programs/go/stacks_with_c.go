// Adds a scene to stacks.go in which Go calls C, and C calls back.
package main

/*
extern void CalledBack(void);
__attribute__((noinline, weak)) void in_c(void) { CalledBack(); __asm__ volatile(""); }
*/
import "C"

//export CalledBack
func CalledBack() {
	Leaf(3)
}

//go:noinline
func CallC() {
	C.in_c()
}

func init() {
	scenes["c"] = CallC
}
