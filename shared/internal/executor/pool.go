package executor

import "sync"

// pool is a sync.WaitGroup whose goroutines are used again. A new one would spend a twentieth of a small task's time growing its stack.
type pool struct {
	// stop makes the idle goroutines end.
	stop    <-chan struct{}
	jobs    chan func()
	running sync.WaitGroup
}

func newPool(stop <-chan struct{}) *pool { return &pool{stop: stop, jobs: make(chan func())} }

// Go runs job at once, in an idle goroutine or a new one.
func (p *pool) Go(job func()) {
	select {
	case p.jobs <- job:
	default:
		p.running.Go(func() { p.serve(job) })
	}
}

func (p *pool) serve(job func()) {
	for {
		job()
		select {
		case job = <-p.jobs:
		case <-p.stop:
			return
		}
	}
}

// Wait returns once stop is closed and every job has ended.
func (p *pool) Wait() { p.running.Wait() }
