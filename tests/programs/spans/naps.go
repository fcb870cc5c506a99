// Spans that overlap on few threads. Each sleeps for its id in milliseconds.
package main

import (
	"sync"
	"sync/atomic"
	"time"
)

var open atomic.Int64

//go:noinline
func begin(id int64) { open.Add(id) }

//go:noinline
func finish(id int64) { open.Add(-id) }

func main() {
	var all sync.WaitGroup
	for id := int64(1); id <= 20; id++ {
		all.Add(1)
		go func(id int64) {
			begin(id)
			time.Sleep(time.Duration(id) * time.Millisecond)
			finish(id)
			all.Done()
		}(id)
	}
	all.Wait()
}
