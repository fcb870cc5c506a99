// One method, called directly and through each kind of wrapper.
package main

type Box struct{ width, height int }

//go:noinline
func (box Box) Area() int { return box.width * box.height }

type Labelled struct {
	label int
	Box
}

type Shape interface{ Area() int }

//go:noinline
func measure(shape Shape) int { return shape.Area() }

//go:noinline
func call(method func() int) int { return method() }

func main() {
	box := Box{2, 3}
	println(box.Area() + measure(box) + measure(Labelled{1, box}) + call(box.Area))
}
