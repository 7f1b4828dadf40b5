package estimate_test

import (
	"math"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestAMillionSmallTasksAddWhatTheManualSays(t *testing.T) {
	dollars := func(perDay string) float64 {
		output := clitest.Unreachable(t).OK("", "cost", "--json", "--per-day", perDay, "--reads=0", "--retention-days=0", "--trace-percent=0")
		return clitest.DecodeLines[struct{ Dollars float64 }](t, output)[0].Dollars
	}
	if added := dollars("33333.333") - dollars("0"); math.Abs(added-7.21) > 0.01 {
		t.Errorf("they add $%.2f, want $7.21", added)
	}
}

func TestAFigureThatMakesNoSenseIsRefusedByItsFlag(t *testing.T) {
	for flag, want := range map[string]string{
		"--data=2 bananas": "such as 500 or 2KB", "--result=2MB": "up to 1MiB", "--retries=-1": "--retries is -1",
		"--compresses-to=NaN": "--compresses-to is NaN", "--heartbeat-window=1ns": "at least 1s",
	} {
		clitest.Unreachable(t).Run("", "cost", "--per-day=1", flag).Want(t, 2, "", want)
	}
}
