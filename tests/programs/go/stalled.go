// Faults in the middle of a long run of loads, with a C handler ahead of Go's that waits for a byte
// of input. After a second byte it goes through the same loads without a fault.
package main

/*
#include <signal.h>
#include <unistd.h>

static struct sigaction of_go;

static void stall(int number, siginfo_t *info, void *context)
{
    char byte;
    if (write(1, "stalled\n", 8) == 8 && read(0, &byte, 1) >= 0)
        of_go.sa_sigaction(number, info, context);
}

static void install(void)
{
    sigaction(SIGSEGV, NULL, &of_go);
    struct sigaction own = of_go;
    own.sa_sigaction = stall;
    sigaction(SIGSEGV, &own, NULL);
}
*/
import "C"

import (
	"fmt"
	"os"
)

type node struct{ next *node }

func ten(n *node) *node {
	return n.next.next.next.next.next.next.next.next.next.next
}

//go:noinline
func follow(n *node) *node {
	return ten(ten(ten(ten(ten(ten(ten(ten(ten(ten(ten(ten(n))))))))))))
}

func attempt(n *node) {
	defer func() { fmt.Println("recovered:", recover() != nil) }()
	follow(n)
}

func main() {
	C.install()
	var list *node
	for i := 0; i < 60; i++ {
		list = &node{list}
	}
	attempt(list)
	os.Stdin.Read(make([]byte, 1))
	list.next = list
	attempt(list)
}
