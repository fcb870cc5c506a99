// Calls functions of Go's standard library, through pointers so that none is inlined.
package main

import (
	"net/url"
	"os"
	"strconv"
	"strings"
)

var (
	fields     = strings.Fields
	parseInt   = strconv.ParseInt
	readFile   = os.ReadFile
	parseQuery = url.ParseQuery
	parse      = url.Parse
)

func main() {
	fields(" one two ")
	parseInt("-17", 10, 64)
	parseInt("x", 10, 8)
	readFile("notes")
	readFile("missing")
	parseQuery("a=1&a=2")
	parse("https://example.org/p?q=1")
	parse(":")
}
