package delivery

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// dialTimeout bounds a name's lookup, and the try of one address. It leaves time for the name's other addresses.
const dialTimeout = 5 * time.Second

// Loopback holds the networks of the machine itself.
var Loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

var (
	// globalIPv6 is the only part of IPv6 with public addresses. NAT64, which can lead to any IPv4 address, is outside it.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// reserved holds the networks that are not public, and that netip has no test for.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),     // this network
		netip.MustParsePrefix("100.64.0.0/10"), // shared by carriers, and used inside many VPCs
		netip.MustParsePrefix("192.0.0.0/24"),  // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"), // benchmarks
		netip.MustParsePrefix("240.0.0.0/4"),   // reserved
		netip.MustParsePrefix("2001::/32"),     // Teredo, which wraps an IPv4 address
		netip.MustParsePrefix("2002::/16"),     // 6to4, which does too
	}
)

// guard makes connections, but only to public addresses and to those that the operator allows. It looks a name up for
// each connection and dials the very address that it checked, so a name cannot pass and then lead somewhere else.
type guard struct {
	allowed []netip.Prefix
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func newGuard(allowed []netip.Prefix) *guard {
	return &guard{allowed: allowed, resolve: net.DefaultResolver.LookupNetIP, dial: (&net.Dialer{Timeout: dialTimeout}).DialContext}
}

func (g *guard) permits(address netip.Addr) bool {
	within := func(network netip.Prefix) bool { return network.Contains(address) }
	public := address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || within(globalIPv6)) &&
		!slices.ContainsFunc(reserved, within)
	return public || slices.ContainsFunc(g.allowed, within)
}

func (g *guard) dialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	lookup, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := g.resolve(lookup, "ip", host)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s is at %v, which is not a public address, nor in a network that the operator allows for hooks", host, addresses)
	for _, address := range addresses {
		if address = address.Unmap(); g.permits(address) {
			var connection net.Conn
			if connection, err = g.dial(ctx, network, net.JoinHostPort(address.String(), port)); err == nil {
				return connection, nil
			}
		}
	}
	return nil, err
}
