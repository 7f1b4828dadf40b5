package worker

import (
	"errors"
	"fmt"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// maxBatchBytes bounds a request with more than one entry.
	maxBatchBytes = task.MaxBodyBytes / 2
	// maxFoldedBytes bounds the entries that go with a suspension, which also holds names and a checkpoint.
	maxFoldedBytes = task.MaxBodyBytes / 4
	// entryOverheadBytes is more than an entry takes besides what entrySize counts.
	entryOverheadBytes = 4 << 10
)

// enqueue checks an entry and adds it to those that are yet to be sent. The caller holds mu.
func (w *workflow) enqueue(entry task.StepEntry) error {
	checked, err := request.CheckSteps([]task.StepEntry{entry})
	if problem, refused := errors.AsType[*task.Problem](err); refused {
		return w.mistake("the step %.200q cannot be stored: %s", entry.Name, problem.Detail)
	} else if err != nil {
		return w.haltWith(err)
	}
	w.queued = append(w.queued, checked[0])
	return nil
}

// flush stores all the queued entries. Entries that other goroutines queue while one request is under way share the next.
func (w *workflow) flush() error {
	_, err := w.flushAllBut(0)
	return err
}

// flushAllBut is flush, except that it returns the last entries unsent if they fit one request of keepBytes.
func (w *workflow) flushAllBut(keepBytes int) (kept []task.StepEntry, err error) {
	w.storing.Lock()
	defer w.storing.Unlock()
	w.mu.Lock()
	entries := w.queued
	w.queued = nil
	w.mu.Unlock()
	for len(entries) > 0 && w.storeErr == nil {
		if countFitting(entries, keepBytes) == len(entries) {
			return entries, nil
		}
		count := max(countFitting(entries, maxBatchBytes), 1)
		w.storeErr, entries = w.send(entries[:count]), entries[count:]
	}
	return nil, w.storeErr
}

// send stores entries with one request. If it cannot, it ends the attempt.
func (w *workflow) send(entries []task.StepEntry) error {
	steps, err := w.attempt.StoreSteps(entries)
	if errors.Is(err, task.ErrTooLarge) && len(entries) > 1 {
		// It may be only the reply that is too large, as when several waits take large signals at once.
		for i := range entries {
			if err := w.send(entries[i : i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		return w.haltWith(serviceError("store steps", err))
	}
	if w.storedNew = true; w.retries.First > 0 {
		w.attempt.SetRetryDelay(w.retries.Jittered(1))
	}
	w.remember(steps)
	return nil
}

// serviceError is the error that ends an attempt when a call to the service has failed.
func serviceError(doing string, err error) error {
	err = fmt.Errorf("%s: %w", doing, err)
	if _, refused := errors.AsType[executor.RefusedError](err); refused {
		return Permanent(err)
	}
	return err
}

// countFitting returns how many of the first entries fit one request of maxBytes.
func countFitting(entries []task.StepEntry, maxBytes int) int {
	for i := range entries {
		if maxBytes -= entrySize(&entries[i]); maxBytes < 0 || i == task.MaxStepEntries {
			return i
		}
	}
	return len(entries)
}

// entrySize is at least the bytes that an entry takes in a request.
func entrySize(entry *task.StepEntry) int {
	size := entryOverheadBytes + len(entry.Result)
	for _, call := range []*task.Call{entry.Call, entry.Undo} {
		if call != nil {
			size += len(call.Data)
		}
	}
	if entry.Error != nil {
		size += len(*entry.Error) * len(`\u0000`)
	}
	for _, name := range entry.Any {
		size += 2*len(name) + len(`"",`)
	}
	if entry.FanOut != nil {
		for _, item := range entry.FanOut.Items {
			size += len(item) + len(",")
		}
	}
	return size
}
