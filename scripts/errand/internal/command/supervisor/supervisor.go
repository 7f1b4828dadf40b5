// Package supervisor runs a command so that no process it starts outlives it.
//
// Each command gets a supervisor: a second copy of this program, which is the
// command's parent. On Linux a supervisor adopts the command's orphans, so it can
// tell them from those of other commands, whatever session they have moved to.
package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// Command is a program to run. It has no terminal, so opening /dev/tty fails.
type Command struct {
	// Args is the program and its arguments. No shell reads them.
	Args []string
	// Env is the whole environment.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grace is the time between SIGTERM and SIGKILL when the command is stopped.
	Grace time.Duration
}

// Exit is how a command ended.
type Exit struct {
	// Failure is empty if the command succeeded. Otherwise it is a text such as "exit status 1".
	Failure string
	// Code is the exit status, or -1 if the command has none.
	Code int
	// Interrupted is set if the command or its supervisor was ended by one of the stopSignals.
	Interrupted bool
}

// stopSignals are the signals with which a service manager or a person asks a process to stop.
var stopSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}

// Run returns once the command and all its descendants have ended. If ctx ends
// first, or this process dies, they get SIGTERM, and SIGKILL after the grace.
func Run(ctx context.Context, command Command) (Exit, error) {
	self, err := executable()
	if err != nil {
		return Exit{}, err
	}
	stopReader, stop, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer stopReader.Close()
	defer stop.Close()
	report, reportWriter, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer report.Close()

	cmd := exec.CommandContext(ctx, self)
	cmd.Args = slices.Concat([]string{processName, command.Grace.String()}, command.Args)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Env, command.Stdin, command.Stdout, command.Stderr
	cmd.ExtraFiles = []*os.File{stopReader, reportWriter} // These become stopFD and reportFD.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}  // A terminal's Ctrl-C must reach only the worker.
	cmd.Cancel = stop.Close
	// This bounds the wait for pipes that a process holds which the supervisor could not end.
	cmd.WaitDelay = command.Grace + 2*killTimeout
	err = cmd.Start()
	reportWriter.Close()
	if err != nil {
		return Exit{}, err
	}
	err = cmd.Wait()
	var exit Exit
	if json.NewDecoder(report).Decode(&exit) == nil {
		return exit, nil
	}
	if cmd.ProcessState != nil { // A signal can end the supervisor before it is ready for one.
		exit = exitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
	}
	return Exit{Failure: fmt.Sprintf("the command's supervisor ended early: %v", err), Code: -1, Interrupted: exit.Interrupted}, nil
}

func exitOf(status syscall.WaitStatus) Exit {
	exit := Exit{Code: status.ExitStatus()}
	signal := syscall.Signal(exit.Code - shellSignalBase)
	if status.Signaled() {
		signal = status.Signal()
		exit.Failure = "signal: " + signal.String()
	} else if exit.Code != 0 {
		exit.Failure = fmt.Sprint("exit status ", exit.Code)
	}
	exit.Interrupted = slices.Contains(stopSignals, os.Signal(signal))
	return exit
}
