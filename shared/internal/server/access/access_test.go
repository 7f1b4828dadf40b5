package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// fixture is for a synctest bubble, in which a sleep takes no time.
type fixture struct {
	*Tokens
	t       *testing.T
	reads   atomic.Int64
	written [][]byte
	// replyDelay is how long a read's reply takes to come back.
	replyDelay time.Duration
}

func inBubble(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		ports := porttest.Intercept(memory.New(time.Now), func(ctx context.Context, call porttest.Call, do func() error) error {
			for _, write := range call.Writes {
				f.written = append(f.written, fmt.Appendf(nil, "%s %v", write.Record.Value, write.Record))
			}
			err := do()
			if call.Op == porttest.OpGet {
				f.reads.Add(1)
				time.Sleep(f.replyDelay)
			}
			return errors.Join(err, ctx.Err())
		})
		f.Tokens = New(durable.New(durable.Config{Ports: ports}))
		test(t, f)
	})
}

func (f *fixture) create(grant task.Grant) task.Token {
	f.t.Helper()
	token, err := f.Create(f.t.Context(), grant)
	if err != nil {
		f.t.Fatal(err)
	}
	return token
}

func (f *fixture) want(secret string, want error) {
	f.t.Helper()
	if _, err := f.Authenticate(f.t.Context(), secret); !errors.Is(err, want) {
		f.t.Errorf("got %v, want %v", err, want)
	}
}

var admin = task.Grant{Role: task.RoleAdmin}

func TestTheSecretIsNeverStored(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		token := f.create(admin)
		random := token.Secret[strings.LastIndex(token.Secret, "_")+1:]
		if stored := bytes.Join(f.written, nil); bytes.Contains(stored, []byte(random)) || !bytes.Contains(stored, []byte(token.TokenID)) {
			t.Errorf("stored %s for %s", stored, token.Secret)
		}
	})
}

func TestTheSecretOfOneTokenDoesNotOpenAnother(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		reader, other := f.create(task.Grant{Role: task.RoleReader}).Secret, f.create(admin).Secret
		f.want(other, nil)
		cut := strings.LastIndex(other, "_")
		f.want(other[:cut]+reader[cut:], task.ErrUnauthenticated)
		f.want(other[:cut+1], task.ErrUnauthenticated)
	})
}

func TestATokenExpiresOnTimeThoughItIsCached(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		secret := f.create(task.Grant{Role: task.RoleAdmin, ExpiresAt: time.Now().Add(time.Second)}).Secret
		time.Sleep(time.Second - time.Nanosecond)
		f.want(secret, nil)
		time.Sleep(time.Nanosecond)
		f.want(secret, task.ErrUnauthenticated)
	})
}

func TestABusyTokenIsReadOnceAndACallerWhoLeavesFailsNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		secret := f.create(admin).Secret
		f.replyDelay = time.Second
		first, leave := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		callers.Go(func() { _, _ = f.Authenticate(first, secret) })
		synctest.Wait()
		leave()
		for range 50 {
			callers.Go(func() { f.want(secret, nil) })
		}
		callers.Wait()
		if f.want(secret, nil); f.reads.Load() != 1 {
			t.Errorf("the token was read %d times", f.reads.Load())
		}
	})
}

func TestASlowReadDoesNotProlongARevokedToken(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		token := f.create(admin)
		f.replyDelay = readTimeout / 2
		f.want(token.Secret, nil)
		f.replyDelay = 0
		if err := New(f.backend).Revoke(t.Context(), token.TokenID); err != nil {
			t.Fatal(err)
		}
		time.Sleep(cacheLife - readTimeout/2)
		f.want(token.Secret, task.ErrUnauthenticated)
	})
}

// stopMonotonic returns now with the monotonic reading of an earlier time, which is what
// a process may see after a freeze. Package time has no way to make such a value.
func stopMonotonic(now, earlier time.Time) time.Time {
	type layout struct {
		wall      uint64
		monotonic int64
	}
	(*layout)(unsafe.Pointer(&now)).monotonic = (*layout)(unsafe.Pointer(&earlier)).monotonic
	return now
}

func TestACachedTokenIsReadAgainAfterAFreezeThatStoppedTheMonotonicClock(t *testing.T) {
	start := time.Now()
	now, reads := start, 0
	c := newCache(func() time.Time { return now }, func(context.Context, string) (*storedToken, error) {
		reads++
		return &storedToken{}, nil
	})
	for _, now = range []time.Time{start, start, stopMonotonic(start.Add(time.Hour), start)} {
		if _, err := c.get(t.Context(), "id"); err != nil {
			t.Fatal(err)
		}
	}
	if now.Sub(start) != 0 || reads != 2 {
		t.Errorf("after %v by the monotonic clock, the token was read %d times, want twice", now.Sub(start), reads)
	}
}

func TestJunkCostsAtMostOneReadAndEvictsNoRealToken(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		secret := f.create(admin).Secret
		f.want(secret, nil)
		const unknownIDs = cacheEntries + 1
		for i := range unknownIDs {
			for _, junk := range []string{"not a token", fmt.Sprintf("%s%032x_A", prefix, i), fmt.Sprintf("%s%032x_B", prefix, i)} {
				f.want(junk, task.ErrUnauthenticated)
			}
		}
		if f.want(secret, nil); f.reads.Load() != 1+unknownIDs {
			t.Errorf("made %d reads, want %d", f.reads.Load(), 1+unknownIDs)
		}
	})
}

func TestARevocationKeepsWhatALaterReleaseStored(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		const added = `"networks":["office"]`
		id := f.create(admin).TokenID
		_, err := f.table.Change(t.Context(), durable.KeyOf(kind, id), func(current *storedToken, _ bool) (record.Change, error) {
			current.Unknown = []byte("{" + added + "}")
			return record.Write(), nil
		})
		if err = errors.Join(err, f.Revoke(t.Context(), id)); err != nil {
			t.Fatal(err)
		}
		if last := string(f.written[len(f.written)-1]); !strings.Contains(last, ","+added) || !strings.Contains(last, "revoked_at") {
			t.Errorf("wrote %s", last)
		}
	})
}

func TestEndedTokensLeaveTheListAfterTheRetentionPeriod(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.create(admin)
		f.create(task.Grant{Role: task.RoleAdmin, ExpiresAt: time.Now().Add(time.Hour)})
		if err := f.Revoke(t.Context(), f.create(admin).TokenID); err != nil {
			t.Fatal(err)
		}
		for i, pause := range []time.Duration{f.backend.Retention - time.Second, time.Second, time.Hour} {
			time.Sleep(pause)
			if page, err := f.List(t.Context(), 0, ""); err != nil || len(page.Items) != 3-i {
				t.Errorf("step %d: listed %v, %v", i, page.Items, err)
			}
		}
	})
}
