package service

import (
	"os/exec"
	"strings"
	"testing"
)

// Each of these costs megabytes and start-up time. With text/template, the linker keeps every method of the SDK's clients.
func TestTheAPIAndTheSweeperLinkNothingLargeThatTheyDoNotUse(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags=lambda.norpc", "../../functions/api", "../../functions/sweeper")
	linked, err := list.Output()
	must(t, err)
	for _, name := range []string{"cloudformation", "aws-xray-sdk-go", "grpc", "pebble", "text/template"} {
		if strings.Contains(string(linked), name) {
			t.Errorf("%s is linked", name)
		}
	}
}
