// Go with cgo makes its threads by pthread_create, but schedules and signals them itself.
package main

/*
#include <unistd.h>
static int twice_after_a_nap(int n) { usleep(1000); return 2 * n; }
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--list" {
		fmt.Println("calls_into_c declines")
		return
	}
	const callers = 32
	results := make(chan int)
	for i := 1; i <= callers; i++ {
		go func(n int) { results <- int(C.twice_after_a_nap(C.int(n))) }(i)
	}
	go func() {
		for { // the collection below finishes only if Go's own SIGURG preempts this
		}
	}()
	sum := 0
	for i := 0; i < callers; i++ {
		sum += <-results
	}
	runtime.GC()
	if sum != callers*(callers+1) {
		fmt.Println("wrong sum:", sum)
		os.Exit(1)
	}
	fmt.Println("ok")
}
