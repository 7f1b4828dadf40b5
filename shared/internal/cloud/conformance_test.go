package cloud_test

import (
	"testing"

	"github.com/errand/errand/shared/internal/mototest"
	"github.com/errand/errand/shared/internal/port"
	"github.com/errand/errand/shared/internal/port/porttest"
)

func TestTheAdaptersKeepThePortsContractsOnMoto(t *testing.T) {
	porttest.Run(t, func(t *testing.T) port.Ports { return mototest.Ports(t) })
}
