package main

import (
	"slices"
	"time"
)

func sleepers(threads, microseconds int) {
	period := time.Duration(microseconds) * time.Microsecond
	result := runTeam(threads, func(self *worker) {
		origin := time.Now()
		for start := time.Duration(0); running(); self.operations++ {
			time.Sleep(period)
			end := time.Since(origin)
			check(end-start >= period, "length of a sleep")
			start = end
		}
	})
	printFigure("cpu", result.cpu, "ns per sleep")
}

func lateness(spinners, microseconds int) {
	const spinnerSteps = 1000
	period := time.Duration(microseconds) * time.Microsecond
	var samples []time.Duration
	runTeam(spinners+1, func(self *worker) {
		if self.index > 0 {
			for ; running(); self.operations++ {
				churn(0, spinnerSteps)
			}
			return
		}
		for len(samples) == 0 || running() {
			start := time.Now()
			time.Sleep(period)
			samples = append(samples, time.Since(start)-period)
		}
	})
	slices.Sort(samples)
	check(samples[0] >= 0, "length of a sleep")
	printFigure("p99", float64(samples[len(samples)*99/100]), "ns late")
}
