package hooks_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/errand/errand/shared/internal/store/aws/eventbus"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
)

func TestAnEventArrivesThroughEventBridgeOnMoto(t *testing.T) {
	d, ctx := mototest.New(t), t.Context()
	name, bridge, queues := new(d.Table+"-events"), eventbridge.NewFromConfig(d.AWS), sqs.NewFromConfig(d.AWS)
	inbox := must(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: name})).QueueUrl
	inboxARN := must(queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: inbox, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameQueueArn},
	})).Attributes["QueueArn"]
	must(bridge.CreateEventBus(ctx, &eventbridge.CreateEventBusInput{Name: name}))
	must(bridge.PutRule(ctx, &eventbridge.PutRuleInput{
		Name: name, EventBusName: name,
		EventPattern: new(`{"source":["errand"],"detail-type":["task.failed"],"detail":{"data":{"tenant_id":["acme"]}}}`),
	}))
	must(bridge.PutTargets(ctx, &eventbridge.PutTargetsInput{
		Rule: name, EventBusName: name, Targets: []types.Target{{Id: new("inbox"), Arn: &inboxARN}},
	}))

	w := newWorld(t)
	w.delivery.Bus = eventbus.New(d.AWS).Put
	w.restart()
	w.put("bus", `{"on":["failed"],"to":{"event_bus":%q}}`, *name)
	failed := w.submit("fail", failing)
	w.pass(0)
	messages := must(queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: inbox, WaitTimeSeconds: 5})).Messages
	if len(messages) != 1 {
		t.Fatalf("no event arrived: %v", w.deliveries("bus")[0].Error)
	}
	var got struct {
		Detail struct {
			ID string
			task.Event[task.Task]
		}
	}
	wantEqual(t, "decoding", json.Unmarshal([]byte(*messages[0].Body), &got), nil)
	wantEqual(t, "the task", got.Detail.Data.TaskID, failed.TaskID)
	wantEqual(t, "the event's id", got.Detail.ID, w.deliveries("bus")[0].TaskID)
}

func TestAnEntryThatEventBridgeFailsUnder200IsRetried(t *testing.T) {
	w, bridge := newWorld(t), newReceiver(t)
	reply := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
	}
	bridge.answerWith(reply(`{"FailedEntryCount":1,"Entries":[{"ErrorCode":"InternalFailure","ErrorMessage":"try again"}]}`))
	w.delivery.Bus = eventbus.New(sdk.Config{Region: "us-east-1", BaseEndpoint: &bridge.URL, Credentials: sdk.AnonymousCredentials{}}).Put
	w.restart()
	w.put("bus", `{"on":["failed"],"to":{"event_bus":"default"}}`)
	w.failOnce()
	d := w.deliveries("bus")[0]
	if d.WaitReason != task.WaitRetryDelay || !strings.Contains(d.Error.Message, "InternalFailure") {
		t.Fatalf("the delivery is %+v", d)
	}
	bridge.answerWith(reply(`{"FailedEntryCount":0,"Entries":[{"EventId":"1"}]}`))
	wantEqual(t, "the state", w.awaitRetry(d).State, task.Succeeded)
	calls := bridge.requests()
	wantEqual(t, "the second call repeats the first", len(calls) == 2 && string(calls[0].body) == string(calls[1].body), true)
}

func TestWithoutAWSADeliveryToABusFailsAtOnce(t *testing.T) {
	w := newWorld(t)
	w.put("bus", `{"on":["failed"],"to":{"event_bus":"default"}}`)
	w.failOnce()
	if d := w.deliveries("bus")[0]; d.State != task.Failed || !strings.Contains(d.Error.Message, "does not run on AWS") {
		t.Errorf("the delivery is %+v", d)
	}
}
