package submit

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

func canonicalCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "canonical FILE",
		Short: "Check a submission and print its canonical bytes",
		Long: `Check one submission and print the bytes that identify it. No service is needed.
To a file or a pipe they are written exactly, with no line end.`,
		Example: `  errand canonical task.json
  errand canonical task.json | sha256sum    # the task's canonical_sha256`,
		Args: cli.FileArg,
		RunE: func(_ *cobra.Command, args []string) error { return canonical(a, args[0]) },
	}
}

func canonical(a *cli.App, path string) error {
	file, err := input.Open(path, a.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := file.ReadAll(task.MaxBodyBytes)
	if err != nil {
		return err
	}
	submission, err := decodeSubmission(file.Name, input.Line{Number: 1, Text: text})
	if cli.HintOf(err) != "" { // those hints are about files of several submissions
		return cli.WithHint(err, `This command takes one submission. "errand submit" takes several, as JSON Lines.`)
	} else if err != nil {
		return err
	}
	canonical, err := submission.CanonicalBytes()
	if err != nil {
		return err
	}
	if a.Out.IsTerminal() {
		a.Out.Linef("%s", canonical)
		return nil
	}
	_, err = a.Out.Write(canonical)
	return err
}

// decodeSubmission reads one submission, and fails with a lineError.
func decodeSubmission(file string, document input.Line) (submission task.SubmitTask, err error) {
	if err = submission.Decode(document.Text); err == nil {
		return submission, nil
	}
	text := bytes.TrimSpace(document.Text)
	if syntax := document.Syntax(); syntax != nil {
		err = cli.AtLine(file, syntax.Line, syntax)
		if bytes.Contains(text, []byte("\n")) && !bytes.HasPrefix(text, []byte("[")) {
			err = cli.WithHint(err, fmt.Sprintf(
				"The file was read as one submission that starts on line %d. If it holds several, each must be whole on a line of its own.",
				document.Number))
		}
	} else {
		err = cli.AtLine(file, document.Number, err)
	}
	if bytes.HasPrefix(text, []byte("[")) {
		err = cli.WithHint(err, "Give several submissions as JSON Lines: each on a line of its own, "+
			"with no brackets around or commas between them.")
	}
	return submission, err
}
