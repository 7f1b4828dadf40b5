//go:build !linux

package supervisor

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: only Linux lets a process adopt them.
func adoptOrphans() error { return nil }

func newSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// signalDescendants reaches only the descendants that are still in the process group.
func signalDescendants(group int, signal syscall.Signal) {
	_ = syscall.Kill(-group, signal) // The group may have ended.
}
