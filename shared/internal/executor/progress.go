package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// progressEvery spaces out reports, each of which is a write. It leaves time for the call within the second that is promised.
const progressEvery = 800 * time.Millisecond

// progressReporter sends an attempt's progress in the background. It starts no goroutine until there is some.
type progressReporter struct {
	mu sync.Mutex
	// latest is the handler's last report, and sent is the last one that the service took. Both start as nil.
	latest, sent *task.Progress
	finished     bool
	// changed wakes the goroutine, stop ends it, and it closes stopped.
	changed, stop, stopped chan struct{}
}

// SetProgress has the progress sent within a second. It does not wait, so a handler may call it for every item.
func (a *Attempt) SetProgress(progress task.Progress) {
	p := &a.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		return
	}
	if p.latest == nil {
		p.changed, p.stop, p.stopped = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
		go a.keepReporting()
	}
	p.latest = &progress
	p.wake()
}

func (p *progressReporter) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (a *Attempt) keepReporting() {
	p := &a.progress
	defer close(p.stopped)
	for {
		select {
		case <-p.stop:
			return
		case <-p.changed:
		}
		pause := time.After(progressEvery)
		switch err := a.sendProgress(); {
		case errors.Is(err, task.ErrLeaseLost):
			a.heartbeat.lost(err)
			return
		case err != nil:
			p.wake()
		}
		select {
		case <-p.stop:
			return
		case <-pause:
		}
	}
}

// sendProgress sends the latest progress, unless the service has it. One goroutine at a time may call it.
func (a *Attempt) sendProgress() error {
	p := &a.progress
	p.mu.Lock()
	latest := *p.latest
	p.mu.Unlock()
	if p.sent != nil && *p.sent == latest {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.calls, callTimeout)
	defer cancel()
	err := a.Line.ReportProgress(ctx, request.FitProgress(latest))
	if err == nil {
		p.sent = &latest
	} else if !errors.Is(err, task.ErrLeaseLost) {
		a.Log.WarnContext(ctx, "progress was not stored", "error", err)
	}
	return err
}

// finishProgress stops the reports, and sends the last change unless the attempt is out of time or has lost its lease.
func (a *Attempt) finishProgress(handler context.Context) {
	p := &a.progress
	p.mu.Lock()
	p.finished = true
	started := p.latest != nil
	p.mu.Unlock()
	if !started {
		return
	}
	close(p.stop)
	select {
	case <-p.stopped:
		if handler.Err() == nil {
			_ = a.sendProgress() // It is logged, and the outcome matters more.
		}
	case <-handler.Done():
	}
}
