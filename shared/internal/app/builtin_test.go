package app

import (
	"testing"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/wire/request"
)

func TestNoRequestCanNameTheBuiltInQueue(t *testing.T) {
	if request.CheckName(durable.BuiltInQueue) == nil {
		t.Error("the built-in queue has a name that a request may give")
	}
}
