package main

import "sync"

func oneMutex(threads, size int) {
	var lock sync.Mutex
	var state uint64
	result := runTeam(threads, func(self *worker) {
		for ; running(); self.operations++ {
			lock.Lock()
			state = churn(state, uint64(size))
			lock.Unlock()
		}
	})
	check(state == churnResult(0, result.operations*uint64(size)), "guarded state")
	printFigure("time", result.time, "ns per section")
}

// Go has no barrier. In this usual one, the last to arrive closes the channel that the rest await.
func barrier(threads, _ int) {
	type round struct {
		complete chan struct{}
		arrivals int
		last     bool
	}
	var lock sync.Mutex
	current := &round{complete: make(chan struct{})}
	result := runTeam(threads, func(self *worker) {
		for last := false; !last; self.operations++ {
			lock.Lock()
			mine := current
			mine.arrivals++
			if mine.arrivals == threads {
				mine.last = !running()
				current = &round{complete: make(chan struct{})}
				close(mine.complete)
			}
			lock.Unlock()
			<-mine.complete
			check(mine.arrivals == threads, "arrivals")
			last = mine.last
		}
	})
	printFigure("time", result.time, "ns per arrival")
}
