package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func describeMembers(members []task.Member) string {
	var lines []string
	for _, member := range members {
		lines = append(lines, fmt.Sprintf("%d %s %s>%s", member.Index, member.State, member.Data, member.Result))
	}
	return strings.Join(lines, ", ")
}

func TestAFanOutOfUploadedPagesRunsAndARetryRepeatsOnlyWhatFailed(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		client := s.as(clientOf("acme"))
		upload := func(items ...string) string {
			return bodyOf[request.ItemsPage](client.post("/v1/fanouts/pages", batch(items...)), http.StatusCreated).Page
		}
		const settings = `"mode":"all_settled","max_concurrency":1,`
		parent := client.post("/v1/fanouts", fanOut(settings+fmt.Sprintf(`"pages":[%q,%q]`, upload("7", "8"), upload("7")))).
			task(http.StatusCreated)
		wantEqual(t, "wait", parent.WaitReason, task.WaitMembers)
		inline := client.post("/v1/fanouts", fanOut(settings+`"items":[7,8,7]`)).task(http.StatusOK)
		wantEqual(t, "the same items without pages", inline.TaskID, parent.TaskID)

		for _, outcome := range []string{succeeded("49"), failedForGood, succeeded("49")} {
			s.work(outcome)
		}
		members := taskPath(parent) + "/members?limit=2"
		wantEqual(t, "failed members", describeMembers(pages[task.Member](client, members+"&state=failed")), "1 failed 8>")

		client.post(taskPath(parent)+"/retry", fmt.Sprintf(`{"run_id":%q}`, parent.RunID)).want(http.StatusOK)
		wantEqual(t, "retried item", string(s.work(succeeded("64")).Data), "8")
		s.wantNothingToClaim()
		wantEqual(t, "members", describeMembers(pages[task.Member](client, members)), "0 succeeded 7>49, 1 succeeded 8>64, 2 succeeded 7>49")
		wantEqual(t, "state", client.reread(parent).State, task.Succeeded)
	})
}

const fanOutOfTwo = `{"kind":"fan_out","checkpoint":"sum","fan_out":{` + echo + `,"items":[3,4],"max_concurrency":1}}`

// join submits a task that fans out, and returns it with the claim that follows the join.
func (c caller) join(data string) (task.Task, task.Claim) {
	c.t.Helper()
	parent := c.submit(submission(data))
	for _, outcome := range []string{fanOutOfTwo, succeeded("9"), succeeded("16")} {
		c.work(outcome)
	}
	return parent, c.claim("default")
}

func TestAWorkerReadsItsMembersAfterTheJoinOnlyWhileItHoldsTheLease(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		parent, claim := s.join("1")
		wantEqual(t, "checkpoint", string(claim.Checkpoint), `"sum"`)
		wantEqual(t, "successes", claim.FanOut.Succeeded, 2)

		worker, members := s.as(workerOf("default")), taskPath(parent)+"/members?limit=1"
		worker.get(members).wantProblem(task.ErrForbidden, leaseHeader)
		holder := worker.with(leaseHeader, claim.Lease)
		wantEqual(t, "members", describeMembers(pages[task.Member](holder, members)), "0 succeeded 3>9, 1 succeeded 4>16")
		worker.settle(claim, succeeded("25")).want(http.StatusOK)
		holder.get(members).wantProblem(task.ErrLeaseLost, "succeeded")
	})
}

func TestARaceNamesItsWinner(t *testing.T) {
	s := start(t)
	parent := s.post("/v1/fanouts", fanOut(`"mode":"race","items":[1,2]`)).task(http.StatusCreated)
	winner := s.work(succeeded("0"))
	status := s.reread(parent).FanOut
	wantEqual(t, "winner", fmt.Sprint(*status.Winner), winner.Dispatch.Labels[task.LabelIndex])
	wantEqual(t, "cancelled", status.Cancelled, 1)
}

func TestABadFanOutIsRefusedWithItsPositionBeforeAnyMemberStarts(t *testing.T) {
	s := start(t)
	for members, pointer := range map[string]string{
		`"items":[]`:                   "/items",
		`"items":[1,{"a":1,"a":2}]`:    "/items/1/a",
		`"pages":["AAAAAAAAAAAAAAAA"]`: "/pages/0",
		`"items":[` + strings.Repeat("0,", task.MaxFanOutItems) + "0]": "/items/100000",
	} {
		wantEqual(t, "pointer", s.post("/v1/fanouts", fanOut(members)).wantProblem(task.ErrInvalidInput, "").Pointer, pointer)
	}
	s.wantNothingToClaim()
}

func TestMembersWithLargeResultsComeInPagesThatFitALambdaReply(t *testing.T) {
	const members = 7
	s := start(t)
	parent := s.post("/v1/fanouts", fanOut(`"items":[0,1,2,3,4,5,6]`)).task(http.StatusCreated)
	for range members {
		s.work(succeeded(stringOfBytes(task.MaxDataBytes)))
	}
	// A page over maxReplyBytes would be a 500.
	read := pages[task.Member](s.caller, taskPath(parent)+"/members?limit=1000")
	wantEqual(t, "members", len(read), members)
	for i, member := range read {
		wantEqual(t, "index and size", [2]int{member.Index, len(member.Result)}, [2]int{i, task.MaxDataBytes})
	}
}
