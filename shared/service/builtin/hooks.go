package builtin

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/aws/eventbus"
)

// envHookNetworks lists the private networks that hooks may reach, with commas between them. The CDK construct sets it.
const envHookNetworks = "ERRAND_HOOK_NETWORKS"

// deliveryConfig returns what hooks can reach from this function.
func deliveryConfig(ctx context.Context) (config delivery.Config, err error) {
	for text := range strings.FieldsFuncSeq(os.Getenv(envHookNetworks), func(c rune) bool { return c == ',' }) {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return config, fmt.Errorf("%s: %w", envHookNetworks, err)
		}
		config.Allowed = append(config.Allowed, network)
	}
	base, err := aws.LoadAWS(ctx)
	config.Bus = eventbus.New(base).Put
	return config, err
}
