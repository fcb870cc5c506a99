// Passes and returns each kind of value. The test has what the exported functions must show.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

type Point struct {
	X, Y int32
	Name string
}

type Shape interface{ Area() int }
type Square struct{ Side int }
type Circle struct{ R int }
type Level int8
type Refusal struct {
	Code  int
	Cause error
}
type Tree struct {
	Children map[string]Tree
	Next     *Tree
}
type Box[T any] struct{ Held T }

// It takes 15 registers, and is larger than any struct that C passes in them.
type Wide struct {
	A, B, C []int
	D, E, F complex128
}

func (s Square) Area() int       { return s.Side * s.Side }
func (c *Circle) Area() int      { return 3 }
func (r *Refusal) Error() string { return "refused" }

var sink any
var total = 7

func InAssembly(a, b int) int
func callFromAssembly()

//go:noinline
func FromAssembly(a, b int) int { return a * b }

//go:noinline
func Handle(path string, ids []int) (int, error) {
	if path != "/" {
		return 0, errors.New("bad path")
	}
	return len(ids), nil
}

//go:noinline
func Numbers(a int8, b uint16, c float32, d bool, e complex64, f uintptr, g time.Duration) float64 {
	return 1.5
}

//go:noinline
func Texts(text, binary []byte, words []string, none []int, empty []struct{}) string { return "é" }

//go:noinline
func Records(p Point, q, none *Point, pair [2]int16, zero [0]int, unit struct{}) Point { return p }

//go:noinline
func Widely(w Wide) Wide { return w }

//go:noinline
func OnStack(a [3]int, n int) (first [2]int, ok bool, large [40]int64, err error) {
	large[39] = 9
	return [2]int{a[2], n}, true, large, syscall.EAGAIN
}

type Report struct {
	Counts [40]int
	Detail any
	Where  *Point
}

//go:noinline
func Reporting(all []*Point, named map[int]*Point) (Report, error) {
	return Report{Detail: "why", Where: all[0]}, nil
}

//go:noinline
func Crowded() (a, b, c, d, e, f any, err error) { return 1, 2, 3, 4, 5, "last", errors.New("late") }

// It has more parameters than the runtime outlines.
//
//go:noinline
func Many(a, b, c, d, e, f, g, h, i, j, k int, x float32, s [3]int16) [2]int { return [2]int{j, k} }

//go:noinline
func (p *Point) Move(by int32) { p.X += by }

//go:noinline
func (Point) Blanks(_ int, a string, _ float64, b float64, _ bool) (_ int, err error) { return 5, nil }

//go:noinline
func Variadic(format string, rest ...any) {}

//go:noinline
func Generic[T any](x T, n int) T { return x }

//go:noinline
func (b *Box[T]) Put(x T, n int) { b.Held = x }

//go:noinline
func Deferring(n int) (int, error) {
	defer func() { sink = n }()
	return n + 1, nil
}

func Inlined(_ int, a int, b string) (c int, _ string, d bool) { return a, b, true }

var inlined = Inlined

//go:noinline
func Others(f, none func(int) int, c chan int) {}

//go:noinline
func Maps(small map[string]int, none map[int]int, tree Tree) {}

//go:noinline
func Large(m map[int]int) {}

//go:noinline
func Shapes(s, t, typed, none Shape) {}

//go:noinline
func Anything(a, b, c, d any) {}

//go:noinline
func Fail(err error) error { return err }

//go:noinline
func Locals(n int) int {
	word := fmt.Sprint("w", n)
	escaped := n * 2
	sink = &escaped
	return len(word) + Numbered(word, n) // the line probe
}

//go:noinline
func Numbered(word string, n int) int { return n }

func double(n int) int { return 2 * n }

func main() {
	Handle("/api", []int{1, 2})
	Handle("/", nil)
	Numbers(-3, 65535, 0.25, true, 1+2i, 16, 1500*time.Millisecond)
	Texts([]byte("plain"), []byte{0xfe, 0x80}, []string{"a", "b"}, nil, make([]struct{}, 2))
	p := &Point{1, 2, "p"}
	Records(*p, p, nil, [2]int16{3, 4}, [0]int{}, struct{}{})
	Widely(Wide{[]int{1}, []int{2}, []int{3}, 4i, 5i, 6i})
	OnStack([3]int{1, 2, 3}, 4)
	Reporting([]*Point{p, nil}, map[int]*Point{1: {Name: "q"}})
	Crowded()
	Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0.5, [3]int16{12, 13, 14})
	p.Move(10)
	p.Blanks(1, "a", 2, 3, true)
	Variadic("%d %s", 1, "two", nil)
	Generic("x", 1)
	(&Box[float64]{}).Put(2.5, 3)
	Deferring(1)
	sink, _, _ = Inlined(0, total, "")
	inlined(1, 2, "b")
	closure := func(n int) int { return n + total + len(p.Name) }
	sink = closure
	sink.(func(int) int)(5)
	c := make(chan int, 4)
	c <- 1
	Others(double, nil, c)
	Maps(map[string]int{"a": 1}, nil, Tree{Children: map[string]Tree{"leaf": {}}})
	large := map[int]int{}
	for i := 0; i < 1200; i++ {
		large[i] = -i
		if i < 250 && i%7 == 0 || i == 1199 { // some of them while it grows
			Large(large)
		}
	}
	Shapes(Square{2}, &Circle{1}, (*Circle)(nil), nil)
	Anything(Level(-2), Point{Name: "q"}, time.March, &time.Location{})
	_, missing := os.Open("/nonexistent")
	Fail(missing)
	Fail(fmt.Errorf("opening: %w", missing))
	Fail(&Refusal{403, errors.New("no")})
	Fail(syscall.ENOENT)
	Fail(nil)
	InAssembly(20, 22)
	callFromAssembly()
	Locals(4)
}
