// With returns.go, a shared library for library_host.c.
package main

import "C"

//export play
func play(scene *C.char) {
	scenes[C.GoString(scene)]()
	group.Wait()
}
