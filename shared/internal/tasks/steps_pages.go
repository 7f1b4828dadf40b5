package tasks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
)

const (
	// cachedStepBytes bounds the ended steps that a process keeps, so that a long run need not read its pages for each new step.
	cachedStepBytes = 32 << 20
	pagesPerRead    = 100
)

// pagedSteps is the steps in the pages of one log, as far as this process has read them.
type pagedSteps struct {
	mu     sync.Mutex
	steps  []*steps.Step
	byName map[string]int
	bytes  atomic.Int64
}

// MemoryBytes estimates what the steps take in the cache.
func (p *pagedSteps) MemoryBytes() int { return 500 + int(p.bytes.Load()) }

// add appends a page if it is the next one.
func (p *pagedSteps) add(page *steps.Page) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if page.First == len(p.steps) {
		for _, step := range page.Steps {
			p.byName[step.Name], p.steps = len(p.steps), append(p.steps, step)
			p.bytes.Add(int64(300 + step.Size()))
		}
	}
	return page.First < len(p.steps)
}

func (p *pagedSteps) all() []*steps.Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.steps
}

func (s *Service) cachedSteps(o work.Owner, logID string) *pagedSteps {
	paged, _ := s.pagedSteps.get(o.Nonce+logID, func() (*pagedSteps, error) { return &pagedSteps{byName: map[string]int{}}, nil })
	return paged
}

// readPages reads the pages of t's log that are not cached. A page that is lost or damaged gives errPayloadMissing.
func (s *Service) readPages(ctx context.Context, t *rules.Task) (*pagedSteps, error) {
	log := t.Steps
	paged := s.cachedSteps(t.Owner(), log.ID)
	for have := len(paged.all()); have < log.Paged; have = len(paged.all()) {
		before, end := stepsPageKey(t.Owner(), log.ID, have-1), stepsPageKey(t.Owner(), log.ID, log.Paged)
		records, err := s.backend.Ports.Store.Range(
			ctx,
			port.Span{Partition: end.Partition, After: before.Sort, Before: end.Sort, Limit: pagesPerRead},
		)
		if err != nil {
			return nil, err
		}
		for _, raw := range records {
			if page, err := s.stepPages.Decode(raw); err != nil || !paged.add(page.Value) {
				break
			}
		}
		if len(paged.all()) == have {
			return nil, fmt.Errorf("%w: the record of the steps from number %d on", errPayloadMissing, have)
		}
		s.pagedSteps.put(t.Nonce+log.ID, paged)
	}
	return paged, nil
}

// findPaged returns those of the named steps that are in t's pages.
func (s *Service) findPaged(ctx context.Context, t *rules.Task, names []string) (map[string]*steps.Step, error) {
	found := map[string]*steps.Step{}
	if t.Steps == nil || t.Steps.Paged == 0 {
		return found, nil
	}
	paged, err := s.readPages(ctx, t)
	if err != nil {
		return nil, err
	}
	paged.mu.Lock()
	defer paged.mu.Unlock()
	for _, name := range names {
		if i, has := paged.byName[name]; has && i < t.Steps.Paged {
			found[name] = paged.steps[i]
		}
	}
	return found, nil
}

// allPaged returns all the steps in t's pages. The caller must not change them.
func (s *Service) allPaged(ctx context.Context, t *rules.Task) ([]*steps.Step, error) {
	if t.Steps == nil || t.Steps.Paged == 0 {
		return nil, nil
	}
	paged, err := s.readPages(ctx, t)
	if err != nil {
		return nil, err
	}
	return slices.Clip(paged.all()[:t.Steps.Paged]), nil
}

// storeAllPages moves ended steps out of a log, which may be nil, until few are left in it.
func (s *Service) storeAllPages(ctx context.Context, o work.Owner, log *steps.Log) error {
	for page := log.NextPage(); page != nil; page = log.NextPage() {
		stored, err := s.stepPages.Create(ctx, stepsPageKey(o, log.ID, page.First), page)
		if err != nil {
			return err
		}
		if len(stored.Value.Steps) > len(log.Recent) {
			return nil // The page was made from a newer record, so the caller's write will fail and be prepared again.
		}
		paged := s.cachedSteps(o, log.ID)
		paged.add(stored.Value)
		s.pagedSteps.put(o.Nonce+log.ID, paged)
		log.Drop(len(stored.Value.Steps))
	}
	return nil
}

// pageSteps prepares a rule that may end steps. If many have ended already, it stores their page, and the rule's write drops them.
func (s *Service) pageSteps(ctx context.Context, seen *rules.Task, rule taskRule) (taskRule, error) {
	if seen.Steps.NextPage() == nil {
		return onlyFor(seen, rule), nil
	}
	log := *seen.Steps
	err := s.storeAllPages(ctx, seen.Owner(), &log)
	return onlyFor(seen, func(t *rules.Task, exists bool) (record.Change, error) {
		t.Steps.Drop(log.Paged - t.Steps.Paged)
		change, err := rule(t, exists)
		change.Write = true
		return change, err
	}), err
}
