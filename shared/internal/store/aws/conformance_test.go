package aws_test

import (
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

func TestTheAdaptersKeepThePortsContractsOnMoto(t *testing.T) {
	porttest.Run(t, func(t *testing.T) port.Ports { return mototest.Ports(t) })
}
