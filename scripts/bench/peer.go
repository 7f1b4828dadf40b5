package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	peerStartTimeout = time.Minute
	// nobody is the id of the user and group that run a peer when the benchmark runs as root, which PostgreSQL refuses.
	nobody = 65534
)

// peer is another system's server, with an empty folder and a free loopback address.
type peer struct {
	name string
	// programs is the folder of its executables.
	programs, dir, address string
}

// newPeer installs the server if that has not been done.
func (b *bench) newPeer(ctx context.Context, name string) (*peer, error) {
	programs, err := b.output(ctx, "scripts/bench/install-peer.sh", name)
	if err != nil {
		return nil, err
	}
	p := &peer{name: name, programs: strings.TrimSpace(programs)}
	if p.address, err = freeAddress(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp(b.scratch, name+"-"); err != nil || os.Geteuid() != 0 {
		return p, err
	}
	return p, errors.Join(os.Chmod(b.scratch, 0o711), os.Chown(p.dir, nobody, nobody))
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (p *peer) port() string { return p.address[strings.LastIndexByte(p.address, ':')+1:] }

// version is the end of the name of the folder that the server was installed in.
func (p *peer) version() string {
	return strings.TrimPrefix(filepath.Base(filepath.Dir(p.programs)), p.name+"-")
}

func (p *peer) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.programs, program), args...)
	command.Dir = p.dir
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

// serve starts the server, waits until ready succeeds, calls use, and stops the server.
func (p *peer) serve(ctx context.Context, server *exec.Cmd, ready func() error, use func(context.Context) error) (err error) {
	var log strings.Builder
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		return err
	}
	defer func() {
		_ = server.Process.Signal(os.Interrupt) // It may have ended already.
		_ = server.Wait()                       // Its exit status says nothing about the run.
		if err != nil {
			err = fmt.Errorf("%s: %w\n%.2000s", p.name, err, &log)
		}
	}()
	for end := time.Now().Add(peerStartTimeout); ; time.Sleep(50 * time.Millisecond) {
		if err = ready(); err == nil {
			break
		}
		if ctx.Err() != nil || time.Now().After(end) {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	return use(ctx)
}

// contender is one system with one choice of its settings.
type contender struct {
	// rate runs n pieces of work on a new store, and returns how many ended a second. settings says what was run, and how.
	rate func(ctx context.Context, n int) (perSecond float64, settings string, err error)

	settings string
	rates    []float64
}

// compete runs the contenders in turn, round after round, so that other load on the machine slows all alike.
// It returns the median of the first, and the best of the others with its settings. The notes list every round.
func (b *bench) compete(ctx context.Context, n int, all []contender) (ours, best float64, bestSettings string, notes []string, err error) {
	for range b.rounds {
		for i := range all {
			var rate float64
			if rate, all[i].settings, err = all[i].rate(ctx, n); err != nil {
				return 0, 0, "", nil, err
			}
			all[i].rates = append(all[i].rates, rate)
		}
	}
	for i, c := range all {
		notes = append(notes, fmt.Sprintf("%s: %.0f", c.settings, c.rates))
		if i > 0 && median(c.rates) > best {
			best, bestSettings = median(c.rates), c.settings
		}
	}
	return median(all[0].rates), best, bestSettings, notes, nil
}

func perSecond(n int, start time.Time) float64 { return float64(n) / time.Since(start).Seconds() }
