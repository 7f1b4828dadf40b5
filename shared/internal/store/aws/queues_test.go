package aws_test

import (
	"crypto/md5"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

const trace = "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1"

func messages(bodies ...string) (all []port.Message) {
	for _, body := range bodies {
		all = append(all, port.Message{Body: []byte(body)})
	}
	return all
}

// sent confirms an entry, with the digest that the SDK checks.
func sent(id int, body string) string {
	return fmt.Sprintf(`{"Id":"%d","MessageId":"m","MD5OfMessageBody":"%x"}`, id, md5.Sum([]byte(body)))
}

func failed(id int, code string, senderFault bool) string {
	return fmt.Sprintf(`{"Id":"%d","Code":%q,"SenderFault":%t,"Message":"quoting the body"}`, id, code, senderFault)
}

func sendReply(successes, failures string) reply {
	return ok(`{"Successful":[` + successes + `],"Failed":[` + failures + `]}`)
}

func TestOnlyTheUnconfirmedPartOfABatchIsSentAgain(t *testing.T) {
	replies := []reply{sendReply(sent(1, "two"), failed(0, "InternalError", false)), sendReply(sent(2, "three")+","+sent(0, "one"), "")}
	scripted(t, replies, func(t *testing.T, p port.Ports, s *script) {
		must(t, p.Queues.Send(t.Context(), "q", messages("one", "two", "three")...))
		s.wantRequest(1, `"one"`, `!"two"`, `"three"`)
	})
}

func TestABatchThatKeepsFailingUnderHTTP200IsAnError(t *testing.T) {
	both := func(code string, senderFault bool) reply {
		return sendReply("", failed(0, code, senderFault)+","+failed(1, code, senderFault))
	}
	for code, c := range map[string]struct {
		replies []reply
		want    string
	}{
		"InternalError":          {times(5, both("InternalError", false)), "unknown"},
		"RequestThrottled":       {times(5, both("RequestThrottled", true)), "throttled"},
		"InvalidMessageContents": {times(1, both("InvalidMessageContents", true)), "unknown"},
	} {
		scripted(t, c.replies, func(t *testing.T, p port.Ports, _ *script) {
			err := p.Queues.Send(t.Context(), "q", messages("one", "two")...)
			wantFate(t, err, c.want)
			if text := fmt.Sprint(err); !strings.Contains(text, code) || strings.Contains(text, "quoting") {
				t.Errorf("the error is %q, want %s named and no body quoted", text, code)
			}
		})
	}
}

func TestBatchesAreFullUpToTenMessagesAndOneMiB(t *testing.T) {
	half := strings.Repeat("x", 1<<19)
	for _, c := range []struct {
		bodies []string
		want   []int
	}{
		{slices.Repeat([]string{"x"}, 10), []int{10}},
		{slices.Repeat([]string{"x"}, 22), []int{2, 10, 10}},
		{[]string{half, half}, []int{2}},
		{[]string{half, half + "x"}, []int{1, 1}},
	} {
		// Every batch is tried, although each is denied.
		scripted(t, times(len(c.want), refusal("AccessDenied", "")), func(t *testing.T, p port.Ports, s *script) {
			wantFate(t, p.Queues.Send(t.Context(), "q", messages(c.bodies...)...), "unknown")
			var got []int
			for _, request := range s.requests {
				got = append(got, strings.Count(request, `"MessageBody"`))
			}
			if slices.Sort(got); !slices.Equal(got, c.want) {
				t.Errorf("batches of %v, want %v", got, c.want)
			}
		})
	}
}

func TestAMessageCarriesItsGroupTraceAndDelayAloneAndInABatch(t *testing.T) {
	message := port.Message{Body: []byte("one"), Group: "tenant", Trace: trace, Delay: 1001 * time.Millisecond}
	scripted(t, []reply{ok(sent(0, "one")), sendReply(sent(0, "one")+","+sent(1, "one"), "")}, func(t *testing.T, p port.Ports, s *script) {
		must(t, p.Queues.Send(t.Context(), "q", message))
		must(t, p.Queues.Send(t.Context(), "q", message, message))
		for turn := range 2 {
			s.wantRequest(turn, `"MessageGroupId":"tenant"`, `"DelaySeconds":2`, `"MessageSystemAttributes":{"AWSTraceHeader"`, trace)
		}
	})
}

func TestAReceiveIsALongPollThatHidesMessagesForAMinute(t *testing.T) {
	scripted(t, []reply{ok("{}"), {silent: true}, ok("{}")}, func(t *testing.T, p port.Ports, s *script) {
		must(t, errorOf(p.Queues.Receive(t.Context(), "q", 1, 0)))
		s.wantRequest(0, `"WaitTimeSeconds":1`, `"VisibilityTimeout":60`)
		start := time.Now()
		must(t, errorOf(p.Queues.Receive(t.Context(), "q", 1, port.MaxReceiveWait)))
		if waited := time.Since(start); waited <= port.MaxReceiveWait+time.Second {
			t.Errorf("a silent poll was given up after %v", waited)
		}
	})
}

func TestAnOldReceiptIsNoErrorButAMissingQueueIs(t *testing.T) {
	scripted(t, []reply{refusal("ReceiptHandleIsInvalid", ""), refusal("QueueDoesNotExist", "")}, func(t *testing.T, p port.Ports, _ *script) {
		wantFate(t, p.Queues.Delete(t.Context(), "q", "old"), "done")
		wantFate(t, p.Queues.Delete(t.Context(), "q", "old"), "unknown")
		wantFate(t, p.Queues.Send(t.Context(), "undeclared", messages("one")...), "refused")
	})
}

func TestDeadLettersAreCountedWithTheirQueue(t *testing.T) {
	d := mototest.New(t)
	policy := `{"maxReceiveCount":10,"deadLetterTargetArn":"arn:aws:sqs:us-east-1:123456789012:` + path.Base(d.Queues["other"]) + `"}`
	must(t, errorOf(sqs.NewFromConfig(d.AWS).SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{
		QueueUrl: new(d.Queues["default"]), Attributes: map[string]string{"RedrivePolicy": policy},
	})))
	must(t, d.Ports().Queues.Send(t.Context(), "other", messages("dead")...))
	d.Queues = map[string]string{"q": d.Queues["default"]}
	if got, err := d.Ports().Queues.Depths(t.Context()); !slices.Equal(got, []port.Depth{{Queue: "q", DeadLetters: 1}}) {
		t.Errorf("depths %+v and error %v", got, err)
	}
}
