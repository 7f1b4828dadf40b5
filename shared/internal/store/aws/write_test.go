package aws_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

func key(partition string) port.Key { return port.Key{Partition: partition, Sort: "-"} }

func creation(partition string) port.Write {
	return port.Write{Record: port.Record{Key: key(partition), Revision: "r1"}}
}

func itemJSON(partition, sort string) string {
	return `{"pk":{"S":"` + partition + `"},"sk":{"S":"` + sort + `"},"r":{"S":"r1"},"v":{"B":"AQ=="}}`
}

func cancellation(codes ...string) reply {
	return refusal("TransactionCanceledException", `,"CancellationReasons":[{"Code":"`+strings.Join(codes, `"},{"Code":"`)+`"}]`)
}

func times(n int, r reply) []reply { return slices.Repeat([]reply{r}, n) }

func TestAWriteIsCalledThrottledOnlyIfNoneOfItsRequestsCanHaveLanded(t *testing.T) {
	for name, c := range map[string]struct {
		replies []reply
		want    string
	}{
		"a throttle that passes":     {[]reply{throttle, ok("{}")}, "done"},
		"a transaction on the item":  {[]reply{refusal("TransactionConflictException", ""), ok("{}")}, "done"},
		"a lost connection":          {[]reply{{broken: true}, ok("{}")}, "done"},
		"throttles alone":            {times(5, throttle), "throttled"},
		"a hot partition":            {times(5, refusal("ProvisionedThroughputExceededException", "")), "throttled"},
		"the account's quota":        {times(5, refusal("RequestLimitExceeded", "")), "throttled"},
		"a 500 before throttles":     {append(times(1, serverFault), times(4, throttle)...), "unknown"},
		"a break before throttles":   {append(times(1, reply{broken: true}), times(4, throttle)...), "unknown"},
		"a role that may not write":  {times(1, refusal("AccessDeniedException", "")), "unknown"},
		"a table that was not there": {times(1, refusal("ResourceNotFoundException", "")), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, slices.Repeat(c.replies, 2), func(t *testing.T, p port.Ports, _ *script) {
				start := time.Now()
				wantFate(t, p.Store.Put(t.Context(), creation("a")), c.want)
				if slept := time.Since(start); slept >= time.Second {
					t.Errorf("the call slept for %v", slept)
				}
				wantFate(t, p.Store.Delete(t.Context(), key("a"), "r1"), c.want)
			})
		})
	}
}

func TestALongThrottleDoesNotUseUpTheRetriesOfLaterCalls(t *testing.T) {
	const calls = 40 // The SDK's quota would cover 100 retries.
	scripted(t, times(5*calls, throttle), func(t *testing.T, p port.Ports, _ *script) {
		for range calls {
			wantFate(t, errorOf(p.Store.Get(t.Context(), key("a"))), "throttled")
		}
	})
}

func TestASilentConnectionIsGivenUpAfterFiveSeconds(t *testing.T) {
	scripted(t, []reply{{silent: true}, ok("{}")}, func(t *testing.T, p port.Ports, _ *script) {
		start := time.Now()
		must(t, p.Store.Put(t.Context(), creation("a")))
		if waited := time.Since(start).Truncate(time.Second); waited != 5*time.Second {
			t.Errorf("the call took %v", waited)
		}
	})
}

func TestAWriteThatFailsItsOwnConditionWhenResentShowsItsOwnRevision(t *testing.T) {
	own := refusal("ConditionalCheckFailedException", `,"Item":`+itemJSON("a", "-"))
	scripted(t, []reply{serverFault, own}, func(t *testing.T, p port.Ports, s *script) {
		conflict, _ := errors.AsType[*port.ConflictError](p.Store.Put(t.Context(), creation("a")))
		if conflict == nil || conflict.Current.Revision != creation("a").Record.Revision {
			t.Errorf("the conflict is %+v", conflict)
		}
		s.wantRequest(1, `"ReturnValuesOnConditionCheckFailure":"ALL_OLD"`, `"v":{"B":""}`)
	})
}

func TestATransactionIsRetriedOnlyWhileItMayStillSucceed(t *testing.T) {
	for name, c := range map[string]struct {
		replies []reply
		want    string
	}{
		"another transaction":          {[]reply{cancellation("None", "TransactionConflict"), ok("{}")}, "done"},
		"a throttled index":            {times(5, cancellation("ThrottlingError", "None")), "throttled"},
		"a conflict beside a throttle": {times(1, cancellation("ThrottlingError", "ConditionalCheckFailed")), "conflict"},
		"an invalid item":              {times(1, cancellation("ValidationError", "None")), "unknown"},
		"its own earlier request":      {times(5, refusal("TransactionInProgressException", "")), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, c.replies, func(t *testing.T, p port.Ports, _ *script) {
				err := p.Store.Transact(t.Context(), []port.Write{creation("a"), creation("b")})
				wantFate(t, err, c.want)
				if conflict, ok := errors.AsType[*port.ConflictError](err); ok && conflict.Current.Key != key("b") {
					t.Errorf("the conflict is on %v", conflict.Current.Key)
				}
			})
		})
	}
}

func TestAResentTransactionKeepsItsIdempotencyToken(t *testing.T) {
	scripted(t, []reply{serverFault, ok("{}")}, func(t *testing.T, p port.Ports, s *script) {
		must(t, p.Store.Transact(t.Context(), []port.Write{creation("a"), creation("b")}))
		token := regexp.MustCompile(`"ClientRequestToken":"[^"]+"`).FindString(s.requests[0])
		s.wantRequest(1, "ClientRequestToken", token)
	})
}
