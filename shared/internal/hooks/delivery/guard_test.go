package delivery

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/hooks"
)

// fakeNetwork stands in for the resolver and the dialer, so these tests open no socket. Every dial fails.
type fakeNetwork struct {
	addresses, dialled []string
}

func (n *fakeNetwork) guard(allowed ...netip.Prefix) *guard {
	return &guard{
		allowed: allowed,
		resolve: func(context.Context, string, string) (found []netip.Addr, err error) {
			for _, text := range n.addresses {
				found = append(found, netip.MustParseAddr(text))
			}
			return found, nil
		},
		dial: func(_ context.Context, _, address string) (net.Conn, error) {
			n.dialled = append(n.dialled, address)
			return nil, errors.New("the fake network has no servers")
		},
	}
}

// try sends a request through the guard, and returns the addresses that it dialled.
func (n *fakeNetwork) try(t *testing.T, g *guard, addresses ...string) []string {
	t.Helper()
	n.addresses, n.dialled = addresses, nil
	_, err := post(t.Context(), newTransport(g), hooks.Destination{URL: "https://receiver.invalid/"}, "id", nil)
	if refused := strings.Contains(err.Error(), "not a public address"); refused != (len(n.dialled) == 0) {
		t.Errorf("%v: it dialled %v, and the error is %v", addresses, n.dialled, err)
	}
	return n.dialled
}

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	n := &fakeNetwork{}
	for want, addresses := range map[int]string{
		0: `10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 127.0.0.1 127.9.9.9 169.254.1.1 0.0.0.0 0.1.2.3 100.64.0.1 100.127.255.255
			192.0.0.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fd00::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1
			::ffff:10.0.0.1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::1`,
		1: `203.0.113.7 ::ffff:203.0.113.7 2001:db8::1 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if dialled := n.try(t, n.guard(), address); len(dialled) != want {
				t.Errorf("%s: it dialled %v", address, dialled)
			}
		}
	}
}

func TestANameThatLaterResolvesToAPrivateAddressIsRefusedThen(t *testing.T) {
	n := &fakeNetwork{}
	g := n.guard()
	if first, later := n.try(t, g, "203.0.113.7"), n.try(t, g, "10.0.0.1"); !slices.Equal(first, []string{"203.0.113.7:443"}) || later != nil {
		t.Errorf("it dialled %v, and later %v", first, later)
	}
}

func TestOfANamesAddressesEachPublicOrAllowedOneIsTried(t *testing.T) {
	n := &fakeNetwork{}
	dialled := n.try(t, n.guard(netip.MustParsePrefix("10.1.0.0/16")), "10.2.0.1", "2001:db8::1", "::ffff:10.1.0.1", "127.0.0.1")
	if !slices.Equal(dialled, []string{"[2001:db8::1]:443", "10.1.0.1:443"}) {
		t.Errorf("it dialled %v", dialled)
	}
}
