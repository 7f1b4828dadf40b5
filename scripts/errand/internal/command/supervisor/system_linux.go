package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names this program even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes this process the parent of each descendant whose own parent ends.
func adoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// newSession also has the child killed if this process dies.
func newSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// signalDescendants signals a process group, and each descendant of this process that
// is outside the group. It ignores errors, since any process may end meanwhile.
func signalDescendants(group int, signal syscall.Signal) {
	_ = syscall.Kill(-group, signal)
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return // This /proc belongs to another PID namespace, so its numbers name other processes.
	}
	type process struct{ pid, parent, group int }
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "pid (name) state parent group ...", and the name may hold any character.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		p, state := process{pid: pid}, ""
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0].pid]...) {
		if queue[0].group != group {
			_ = syscall.Kill(queue[0].pid, signal)
		}
	}
}
