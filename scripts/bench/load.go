package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const clients = 32

// invoice is the data of every task, and also its result. Its number makes it distinct.
type invoice struct {
	Number int `json:"invoice"`
}

func invoiceJSON(number int) []byte { return fmt.Appendf(nil, `{"invoice":%d}`, number) }

// inParallel calls do for 0 to n-1, from as many goroutines as there are clients.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range clients {
		group.Go(func() error {
			for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
				if err := do(ctx, i-1); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
