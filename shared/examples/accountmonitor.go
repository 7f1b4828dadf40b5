package examples

import (
	"context"
	"fmt"
	"time"

	"github.com/errand/errand/shared/process"
)

const (
	accountThreshold  = 100
	accountQuietAfter = 10 * time.Millisecond
)

type accountPayment struct {
	Account string    `json:"account" process:"key"`
	Amount  int64     `json:"amount"`
	Time    time.Time `json:"ts"`
}

type accountReport struct {
	Account string    `json:"account"`
	Kind    string    `json:"kind"`
	Total   int64     `json:"total"`
	Time    time.Time `json:"ts"`
}

// AccountMonitor is a process function that keeps each account's total, and
// reports when it reaches 100 and when the account goes quiet.
func AccountMonitor() process.Function {
	return process.New(process.Spec{
		FunctionID:      "account_monitor",
		Version:         "1",
		PipelineStateID: "account_monitor_v1",
		ValueStateName:  "total",
		TimerNames:      []string{"inactive"},
		Determinism:     process.ReplaySafe,
	}, monitorAccount)
}

func monitorAccount(_ context.Context, call *process.Call[accountPayment, accountReport]) error {
	account, before := call.Row.Account, call.State.Value
	if call.Timer == "inactive" {
		call.Emit(accountReport{Account: account, Kind: "inactive", Total: before, Time: call.Time})
		return nil
	}

	total := before + call.Row.Amount
	if (total < before) != (call.Row.Amount < 0) {
		return fmt.Errorf("adding %d to the total %d overflows", call.Row.Amount, before)
	}
	kind := "running"
	if before < accountThreshold && total >= accountThreshold {
		kind = "threshold"
	}
	call.Set(total)
	call.SetTimer("inactive", call.Time.Add(accountQuietAfter))
	call.Emit(accountReport{Account: account, Kind: kind, Total: total, Time: call.Time})
	return nil
}
