// The core workloads as a Go programmer would write them, with the names, arguments and output of
// those in C: workloads-go NAME [THREADS] [SIZE].
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"
)

type workload struct {
	run                       func(threads, size int)
	minThreads, threads, size int
}

var workloads = map[string]workload{
	"condvar":   {pingPong, 2, 2, 0},
	"semaphore": {semaphoreRing, 2, 500, 0},
	"queue":     {boundedQueue, 2, 128, 16},
	"pipeline":  {pipeline, 2, 2, 16},
	"mutex":     {oneMutex, 1, 64, 16},
	"barrier":   {barrier, 1, 256, 0},
	"create":    {createAndJoin, 1, 100, 0},
	"compute":   {compute, 1, 16, 1000},
	"sleep":     {sleepers, 1, 2000, 5000},
	"lateness":  {lateness, 1, 8, 1000},
	"pipe":      {pipeRing, 2, 2, 0},
	"echo":      {echo, 2, 2000, 64},
}

func parseNumber(what, text string, least int) int {
	value, err := strconv.Atoi(text)
	if err != nil || value < least {
		log.Fatalf("%s must be a number of at least %d, not %q", what, least, text)
	}
	return value
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || len(os.Args) > 4 || workloads[os.Args[1]].run == nil {
		log.Fatalf("usage: [WORKLOAD_MS=200] workloads-go NAME [THREADS] [SIZE]\nNAME is one of %v",
			slices.Sorted(maps.Keys(workloads)))
	}
	chosen := workloads[os.Args[1]]
	if len(os.Args) > 2 {
		chosen.threads = parseNumber("THREADS", os.Args[2], chosen.minThreads)
	}
	if len(os.Args) > 3 {
		chosen.size = parseNumber("SIZE", os.Args[3], 1)
	}
	if text := os.Getenv("WORKLOAD_MS"); text != "" {
		window = time.Duration(parseNumber("WORKLOAD_MS", text, 1)) * time.Millisecond
	}
	chosen.run(chosen.threads, chosen.size)
}

func printFigure(key string, value float64, unit string) {
	fmt.Printf("%s: %.2f %s\n", key, value, unit)
}

func check(holds bool, what string) {
	if !holds {
		log.Fatal("wrong result: ", what)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
