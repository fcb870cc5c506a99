// An HTTP server and its clients: stacks that grow and move, collections, panics, stack traces,
// and goroutines that change threads.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"sort"
	"strconv"
	"sync"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func deep(depth int, atBottom func() int) int {
	if depth == 0 {
		return atBottom()
	}
	held := strconv.Itoa(depth)
	return deep(depth-1, atBottom) + len(held)
}

func collect() int {
	runtime.GC()
	return 0
}

func frames() int {
	return runtime.Callers(0, make([]uintptr, 100))
}

func recovered() (count int) {
	defer func() {
		recover()
		count = frames()
	}()
	var missing *int
	return deep(20, func() int { return *missing })
}

func sorted() int {
	numbers := make([]int, 200)
	for i := range numbers {
		numbers[i] = i * 7919 % 1009
	}
	sort.Slice(numbers, func(a, b int) bool { return numbers[a] < numbers[b] })
	return numbers[100]
}

func serve(response http.ResponseWriter, request *http.Request) {
	fmt.Fprint(response, request.URL.Path, deep(2000, collect), recovered(), sorted())
}

func fetchAll(address net.Addr) []string {
	client := http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	answers := make([]string, 4)
	var pending sync.WaitGroup
	for i := range answers {
		pending.Add(1)
		go func(i int) {
			defer pending.Done()
			response := must(client.Get(fmt.Sprintf("http://%s/%d/", address, i)))
			defer response.Body.Close()
			answers[i] = string(must(io.ReadAll(response.Body)))
		}(i)
	}
	pending.Wait()
	return answers
}

func main() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go http.Serve(listener, http.HandlerFunc(serve))
	for rounds := must(strconv.Atoi(os.Args[1])); rounds > 0; rounds-- {
		fmt.Println(fetchAll(listener.Addr()))
		if _, err := os.Stat("stop"); err == nil {
			break
		}
	}
}
