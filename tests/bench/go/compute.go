package main

import (
	"math"
	"sync"
	"time"
)

const churnMultiplier, churnIncrement uint64 = 6364136223846793005, 1442695040888963407

// churn takes the steps of a linear congruential generator one at a time.
//
//go:noinline
func churn(state, steps uint64) uint64 {
	for range steps {
		state = state*churnMultiplier + churnIncrement
	}
	return state
}

// churnResult gives the same value in logarithmic time.
func churnResult(state, steps uint64) uint64 {
	multiplier, increment := churnMultiplier, churnIncrement
	for ; steps > 0; steps /= 2 {
		if steps%2 == 1 {
			state = state*multiplier + increment
		}
		increment *= multiplier + 1
		multiplier *= multiplier
	}
	return state
}

func churnStepsIn(duration time.Duration) uint64 {
	const sampleSteps = 50000
	fastest := time.Duration(math.MaxInt64)
	for range 100 {
		start := time.Now()
		churn(0, sampleSteps)
		fastest = min(fastest, time.Since(start))
	}
	return uint64(duration * sampleSteps / fastest)
}

func compute(threads, size int) {
	result := runTeam(threads, func(self *worker) {
		state := uint64(self.index)
		for ; running(); self.operations++ {
			state = churn(state, uint64(size))
		}
		check(state == churnResult(uint64(self.index), self.operations*uint64(size)), "state")
	})
	printFigure("time", result.time, "ns per block")
}

func createAndJoin(batch, _ int) {
	results := make([]uint64, batch)
	result := runTeam(1, func(self *worker) {
		for ; running(); self.operations += uint64(batch) {
			var group sync.WaitGroup
			for i := range results {
				group.Go(func() { results[i]++ })
			}
			group.Wait()
		}
	})
	for _, count := range results {
		check(count == result.operations/uint64(batch), "goroutines run")
	}
	printFigure("time", result.time, "ns per thread")
}
