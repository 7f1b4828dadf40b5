package aws

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/errand/errand/shared/internal/store/port"
)

// A call sleeps for less than a second in all. The SDK's own pauses could outlast a lease.
const (
	maxAttempts = 5
	firstPause  = 50 * time.Millisecond
)

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return pauseAfter(attempt), nil })
		// The quota is shared by the process, so a throttled sweep would take the beats' retries.
		o.RateLimiter = ratelimit.None
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if turnedAway(err) {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
	})
}

func pauseAfter(attempt int) time.Duration {
	return rand.N(firstPause << (min(max(attempt, 1), maxAttempts-1) - 1))
}

// pause is for what the SDK does not retry: the unfinished part of a batch.
func pause(ctx context.Context, attempt int) error {
	select {
	case <-time.After(pauseAfter(attempt)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// turnedAway reports a request that changed nothing and may succeed later.
func turnedAway(err error) bool {
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		codes := reasonCodes(cancelled)
		return !slices.Contains(codes, reasonConditionFailed) && slices.ContainsFunc(codes, isBusyCode)
	}
	return isBusyCode(errorCode(err))
}

func isBusyCode(code string) bool {
	switch code {
	case "TransactionConflictException", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded", "KmsThrottled":
		return true
	case "TransactionInProgressException": // An earlier request for this transaction may yet land.
		return false
	}
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	return throttled
}

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// portError gives an error of the SDK its meaning in the ports.
func portError(err error) error {
	if turnedAway(err) {
		return fmt.Errorf("%w: %w", port.ErrThrottled, err)
	}
	return err
}

// writeWatch follows the requests of one write. The SDK reports only the last,
// and a throttle there must not hide that an earlier one may have landed.
type writeWatch struct {
	aws.Retryer
	mayHaveLanded bool
}

func (w *writeWatch) attach(o *dynamodb.Options) { w.Retryer, o.Retryer = o.Retryer, w }

func (w *writeWatch) RetryDelay(attempt int, err error) (time.Duration, error) {
	w.mayHaveLanded = w.mayHaveLanded || !turnedAway(err)
	return w.Retryer.RetryDelay(attempt, err)
}

func (w *writeWatch) portError(err error) error {
	if w.mayHaveLanded {
		return err
	}
	return portError(err)
}
