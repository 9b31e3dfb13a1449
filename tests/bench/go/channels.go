package main

import (
	"sync"
	"sync/atomic"
	"time"
)

// channelRing passes a token that counts its hand-overs. Closing the channels ends the ring.
func channelRing(threads, capacity int) {
	links := make([]chan int, threads)
	for i := range links {
		links[i] = make(chan int, capacity)
	}
	go func() { links[0] <- 0 }()
	result := runTeam(threads, func(self *worker) {
		next := links[(self.index+1)%threads]
		defer close(next)
		expected := self.index
		for token := range links[self.index] {
			if !running() {
				return
			}
			check(token == expected, "token")
			expected += threads
			self.operations++
			next <- token + 1
		}
	})
	printFigure("time", result.time, "ns per hand-over")
}

func pingPong(threads, _ int) { channelRing(threads, 0) }

func semaphoreRing(threads, _ int) { channelRing(threads, 1) }

func boundedQueue(threads, capacity int) {
	queue := make(chan int, capacity)
	var producers sync.WaitGroup
	producers.Add(threads / 2)
	go func() {
		producers.Wait()
		close(queue)
	}()
	var balance atomic.Int64
	result := runTeam(threads, func(self *worker) {
		sum := 0
		if self.index < threads/2 {
			defer producers.Done()
			for item := self.index; running(); item += threads {
				queue <- item
				sum += item
			}
		} else {
			for item := range queue {
				sum -= item
				self.operations++
			}
		}
		balance.Add(int64(sum))
	})
	check(balance.Load() == 0, "sum of the items")
	printFigure("time", result.time, "ns per item")
}

func pipeline(_, microseconds int) {
	steps := churnStepsIn(time.Duration(microseconds) * time.Microsecond)
	jobs := make(chan uint64)
	result := runTeam(2, func(self *worker) {
		if self.index == 0 {
			for job := uint64(0); running(); job++ {
				jobs <- churn(job, steps)
			}
			close(jobs)
			return
		}
		for job := range jobs {
			check(churn(job, steps) == churnResult(self.operations, 2*steps), "job")
			self.operations++
		}
	})
	printFigure("time", result.time, "ns per job")
}
