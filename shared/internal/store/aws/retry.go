package aws

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/port"
)

// A call is tried five times and sleeps for less than a second in all. The SDK's own delays could outlast a lease.
const maxAttempts = 5

var retryDelay = backoff.Policy{First: 50 * time.Millisecond, Max: 400 * time.Millisecond}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return retryDelay.Jittered(attempt), nil })
		// The SDK's budget of retries is shared by all callers, so a throttled sweep would leave none for heartbeats.
		o.RateLimiter = ratelimit.None
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if isBusy(err) {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
	})
}

// isBusy reports that AWS refused a request for lack of capacity: it changed nothing, and may succeed later.
func isBusy(err error) bool {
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
	case "TransactionInProgressException": // An earlier request for this transaction may still be applied.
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

// portError marks an error of the SDK as port.ErrThrottled if AWS was only busy.
func portError(err error) error {
	if isBusy(err) {
		return fmt.Errorf("%w: %w", port.ErrThrottled, err)
	}
	return err
}

// writeWatch sees the error of each try of one write. The SDK reports only the last error. If that is a throttle,
// callers would take it that nothing was written, though an earlier try that timed out may have been.
type writeWatch struct {
	aws.Retryer
	mayBeWritten bool
}

func (w *writeWatch) attach(o *dynamodb.Options) { w.Retryer, o.Retryer = o.Retryer, w }

func (w *writeWatch) RetryDelay(attempt int, err error) (time.Duration, error) {
	w.mayBeWritten = w.mayBeWritten || !isBusy(err)
	return w.Retryer.RetryDelay(attempt, err)
}

func (w *writeWatch) portError(err error) error {
	if w.mayBeWritten {
		return err
	}
	return portError(err)
}
