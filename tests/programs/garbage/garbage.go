// usage: garbage ROUNDS
// Passes objects whose words are spoilt at random, from none in the first round to all. They are
// copies outside the heap, where the runtime does not look.
package main

import (
	"errors"
	"fmt"
	"math/rand"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

type Shape interface{ Area() int }
type Label struct{ Text string }

func (l *Label) Area() int { return len(l.Text) }

type Linked struct {
	counts map[string]int
	large  map[int]int
	line   chan int
}
type Objects struct {
	text    string
	words   []string
	timeout time.Duration
	units   []struct{}
	linked  Linked
	choices []any
	shape   Shape
	err     error
	call    func(string) error
	nested  map[string]map[int][]error
}

//go:noinline
func take_flat(value []string, text string, timeout time.Duration, units []struct{}) {}

//go:noinline
func take_linked(value *Linked) {}

//go:noinline
func take_choices(value []any, shape Shape, call func(string) error) {}

//go:noinline
func take_error(value error) (int, error) { return 0, value }

//go:noinline
func take_nested(value map[string]map[int][]error) {}

// The heap grows by so much at a time.
const chunkBytes = 4 << 20

var original *Objects

func at(address uint64) *uint64 { return (*uint64)(unsafe.Pointer(uintptr(address))) }

// Copies the part of the heap that has the objects. Returns them, and the words that they lead to.
func copyObjects() (*Objects, []uint64) {
	memory, err := syscall.Mmap(-1, 0, chunkBytes+4096, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		panic(err)
	}
	root := uint64(uintptr(unsafe.Pointer(original)))
	from, to := root&^(chunkBytes-1), uint64(uintptr(unsafe.Pointer(&memory[0])))
	for offset := uint64(0); offset < chunkBytes; offset += 8 {
		word := *at(from + offset)
		if word-from < chunkBytes {
			word += to - from
		}
		*at(to + offset) = word
	}
	var places []uint64
	seen := map[uint64]bool{}
	reach := func(start uint64) {
		for place := start &^ 7; place < start+uint64(unsafe.Sizeof(*original)); place += 8 {
			if !seen[place] {
				seen[place] = true
				places = append(places, place)
			}
		}
	}
	reach(root - from + to)
	for i := 0; i < len(places) && len(places) < 2000; i++ {
		if *at(places[i])-to < chunkBytes {
			reach(*at(places[i]))
		}
	}
	return (*Objects)(unsafe.Pointer(at(places[0]))), places
}

func spoil(random *rand.Rand, word uint64, places []uint64) uint64 {
	edges := []uint64{0, 4096, ^uint64(4095), 1 << 31, 1 << 32, 1 << 47, 1 << 63, word,
		uint64(uintptr(unsafe.Pointer(&word))) | 2047}
	other := places[random.Intn(len(places))]
	switch random.Intn(6) {
	case 0:
		return random.Uint64() >> random.Intn(64)
	case 1:
		return word ^ 1<<random.Intn(64)
	case 2:
		return other
	case 3:
		return *at(other)
	}
	return edges[random.Intn(len(edges))] + uint64(random.Intn(33)-16)
}

func main() {
	debug.SetGCPercent(-1)
	rounds, _ := strconv.Atoi(os.Args[1])
	_, missing := os.Open("/nonexistent")
	original = &Objects{"text", []string{"a", "b"}, time.Second, make([]struct{}, 3),
		Linked{map[string]int{"a": 1, "b": 2}, map[int]int{}, make(chan int, 4)},
		[]any{1000, "two", []byte("three"), time.March, &Label{"five"}, nil}, &Label{"label"},
		fmt.Errorf("opening: %w", missing), errors.New,
		map[string]map[int][]error{"k": {1: {missing, nil}, 2: nil}}}
	for i := 0; i < 40; i++ {
		original.linked.large[i] = i
	}
	all, places := copyObjects()
	sound, spoilt := make([]uint64, len(places)), make([]uint64, len(places))
	for i, place := range places {
		sound[i] = *at(place)
	}
	random := rand.New(rand.NewSource(1))
	for round := 0; round < rounds; round++ {
		for i, place := range places {
			spoilt[i] = sound[i]
			if round > 0 && random.Intn(1<<(round%8)) == 0 {
				spoilt[i] = spoil(random, sound[i], places)
			}
			*at(place) = spoilt[i]
		}
		take_flat(all.words, all.text, all.timeout, all.units)
		take_linked(&all.linked)
		take_choices(all.choices, all.shape, all.call)
		take_error(all.err)
		take_nested(all.nested)
		for i, place := range places {
			if *at(place) != spoilt[i] {
				panic("a word has changed")
			}
		}
	}
	fmt.Println("unharmed")
}
