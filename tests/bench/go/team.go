package main

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The measured window follows a warm-up of a quarter of its length, as in the C workloads.
var window = 200 * time.Millisecond

var stopped atomic.Bool

func running() bool { return !stopped.Load() }

type worker struct {
	index int
	// Read during the run without synchronisation. Go's only atomic store is a locked instruction,
	// which the C workloads do not pay.
	operations uint64
	_          [48]byte // fills the cache line
}

type teamResult struct {
	time, cpu  float64 // nanoseconds per operation
	operations uint64  // inside the window or not
}

func cpuTime() int64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func countOperations(workers []worker) (total uint64) {
	for i := range workers {
		total += atomic.LoadUint64(&workers[i].operations)
	}
	return total
}

func runTeam(size int, body func(self *worker)) teamResult {
	workers := make([]worker, size)
	var team sync.WaitGroup
	for i := range workers {
		workers[i].index = i
		team.Go(func() { body(&workers[i]) })
	}
	time.Sleep(window / 4)
	cpu, before, start := cpuTime(), countOperations(workers), time.Now()
	time.Sleep(window)
	for countOperations(workers) == before {
		time.Sleep(time.Millisecond)
	}
	cpu = cpuTime() - cpu
	operations, elapsed := float64(countOperations(workers)-before), time.Since(start)
	stopped.Store(true)
	team.Wait()
	return teamResult{float64(elapsed) / operations, float64(cpu) / operations,
		countOperations(workers)}
}
