package main

import (
	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

func (a *app) canonicalCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "canonical FILE",
		Short: "Check a submission and print its canonical bytes",
		Long: `Check one submission and print the bytes that identify it. No service is needed.
To a file or a pipe they are written exactly, with no line end.`,
		Example: `  errand canonical task.json
  errand canonical task.json | sha256sum    # the task's canonical_sha256`,
		Args: fileArg,
		RunE: func(_ *cobra.Command, args []string) error { return a.canonical(args[0]) },
	}
}

func (a *app) canonical(path string) error {
	file, err := input.Open(path, a.stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := file.ReadAll(task.MaxBodyBytes)
	if err != nil {
		return err
	}
	submission, err := decodeSubmission(file.Name, input.Line{Number: 1, Text: text})
	if hintOf(err) != "" { // those hints are about files of several submissions
		return withHint(err, `This command takes one submission. "errand submit" takes several, as JSON Lines.`)
	} else if err != nil {
		return err
	}
	canonical, err := submission.CanonicalBytes()
	if err != nil {
		return err
	}
	if a.out.IsTerminal() {
		a.out.Linef("%s", canonical)
		return nil
	}
	_, err = a.out.Write(canonical)
	return err
}
