package supervisor

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// processName is the first argument with which Run starts a supervisor. The grace and the command follow.
	processName = "errand-supervisor"
	// stopFD is a pipe that closes when the command must stop. reportFD takes the Exit as JSON.
	stopFD, reportFD = 3, 4
	// shellSignalBase is what a shell adds to a signal's number to make an exit status of it.
	shellSignalBase = 128

	// leftoverGrace is how long a command's descendants may outlast it when it ends
	// by itself. It lets a filter, as in "exec > >(tee log)", pass on the last output.
	leftoverGrace = 250 * time.Millisecond
	// killTimeout is when to give up on a process that SIGKILL does not end, such as one of another user.
	killTimeout  = time.Second
	pollInterval = 20 * time.Millisecond
)

// init turns the process into a supervisor if Run started it. Doing so here, and
// not in main, saves each command the time that the other packages take to start.
func init() {
	if len(os.Args) < 3 || os.Args[0] != processName {
		return
	}
	syscall.CloseOnExec(stopFD)
	syscall.CloseOnExec(reportFD)
	grace, _ := time.ParseDuration(os.Args[1])                                                // Run wrote it.
	_ = json.NewEncoder(os.NewFile(reportFD, "report")).Encode(supervise(os.Args[2:], grace)) // The worker may have died.
	syscall.Exit(0)
}

// supervise runs the command, and returns once it and its descendants have ended.
func supervise(args []string, grace time.Duration) Exit {
	signals, stop := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, stopSignals...)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(stopFD, "stop")) // Only its end matters.
		close(stop)
	}()
	err := adoptOrphans()
	var child *family
	if err == nil {
		child, err = start(exec.Command(args[0], args[1:]...))
	}
	if err != nil {
		return Exit{Failure: err.Error(), Code: -1}
	}

	exit := Exit{Failure: "the command was stopped by a signal to its supervisor", Code: -1, Interrupted: true}
	select {
	case <-stop:
	case <-signals:
	case status := <-child.exited:
		// A wrapper that a signal ended has children that deserve the whole grace.
		if ended := exitOf(status); ended.Interrupted {
			exit = ended
			break
		}
		select {
		case <-stop:
		case <-signals:
		case <-child.gone:
			if len(signals) == 0 {
				return exitOf(status)
			}
		case <-time.After(leftoverGrace):
			child.kill()
			return exitOf(status)
		}
	}
	signalDescendants(child.pid, syscall.SIGTERM)
	if !child.goneWithin(grace) {
		child.kill()
	}
	return exit
}

// family is a child process and its descendants.
type family struct {
	pid int
	// exited receives the child's status. gone is closed once its descendants have ended too.
	exited chan syscall.WaitStatus
	gone   chan struct{}
}

// start runs cmd in a new session, with this process's standard streams. From then
// on it reaps every child of this process, so nothing else may wait for one.
func start(cmd *exec.Cmd) (*family, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = newSession()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	f := &family{pid: cmd.Process.Pid, exited: make(chan syscall.WaitStatus, 1), gone: make(chan struct{})}
	go func() {
		defer close(f.gone)
		for exited := false; ; {
			var status syscall.WaitStatus
			if pid, err := syscall.Wait4(-1, &status, 0, nil); pid == f.pid && !exited {
				exited = true
				f.exited <- status
			} else if errors.Is(err, syscall.ECHILD) {
				break
			}
		}
		// Where orphans cannot be adopted, the process group shows whether any are left.
		for syscall.Kill(-f.pid, 0) == nil {
			time.Sleep(pollInterval)
		}
	}()
	return f, nil
}

func (f *family) goneWithin(timeout time.Duration) bool {
	select {
	case <-f.gone:
		return true
	case <-time.After(timeout):
		return false
	}
}

// kill repeats SIGKILL, since a process may start another just before it gets the signal.
func (f *family) kill() {
	for range killTimeout / pollInterval {
		if signalDescendants(f.pid, syscall.SIGKILL); f.goneWithin(pollInterval) {
			return
		}
	}
}

// ActAsInit is for a program that is process 1, as in a container, and so inherits
// every orphan. It runs the program again as a child, passes stop signals on, reaps
// orphans, and exits with the child's status. In any other process it does nothing.
func ActAsInit() error {
	if os.Getpid() != 1 {
		return nil
	}
	signals := make(chan os.Signal, len(stopSignals))
	signal.Notify(signals, stopSignals...)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child, err := start(exec.Command(self, os.Args[1:]...))
	if err != nil {
		return err
	}
	for {
		select {
		case received := <-signals:
			_ = syscall.Kill(child.pid, received.(syscall.Signal)) // It may just have ended.
		case status := <-child.exited:
			if status.Signaled() {
				os.Exit(shellSignalBase + int(status.Signal()))
			}
			os.Exit(status.ExitStatus())
		}
	}
}
