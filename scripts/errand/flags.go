package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/errand/errand/shared/task"
)

// defaultName is the tenant, the namespace and the queue when none is given.
const defaultName = "default"

// scope is a tenant and a namespace.
type scope struct{ tenant, namespace string }

// addFlags adds --tenant and --namespace.
func (s *scope) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.tenant, "tenant", cmp.Or(os.Getenv("ERRAND_TENANT_ID"), defaultName),
		"the tenant's `NAME`; ERRAND_TENANT_ID sets the default")
	cmd.Flags().StringVar(&s.namespace, "namespace", cmp.Or(os.Getenv("ERRAND_NAMESPACE"), defaultName),
		"the namespace's `NAME`; ERRAND_NAMESPACE sets the default")
}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that
// was left out, which could widen a filter or a token to every tenant. Only a
// cursor may be empty, as it is before a script's first read.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" && flag.Name != "cursor" {
			err = fmt.Errorf("the value of --%s is empty", flag.Name)
		}
	})
	return err
}

// choiceFlag adds a flag that takes one of a few words, and completes them.
func choiceFlag[T ~string](cmd *cobra.Command, target *T, name, usage string, choices ...T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	list := strings.Join(words, ", ")
	cmd.Flags().Func(name, usage+": "+list, func(word string) error {
		if !slices.Contains(words, word) {
			return fmt.Errorf("choose one of %s", list)
		}
		*target = T(word)
		return nil
	})
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func stateFlag(cmd *cobra.Command, target *task.State, usage string) {
	choiceFlag(cmd, target, "state", usage, task.Queued, task.Running, task.Waiting, task.Succeeded, task.Failed, task.Cancelled)
}

// correlationKeyFlag leaves *target nil unless the flag is given: an empty key is a key.
func correlationKeyFlag(cmd *cobra.Command, target **string, usage string) {
	cmd.Flags().Func("correlation-key", usage, func(key string) error {
		*target = &key
		return nil
	})
}

// idempotencyKeyFlag refuses an empty key, which is most likely an unset shell
// variable and would otherwise mean no key at all.
func idempotencyKeyFlag(cmd *cobra.Command, target *string) {
	cmd.Flags().Func("idempotency-key", "identify the work by `KEY`; a new key runs the same work again", func(key string) error {
		if key == "" {
			return errors.New("the key is empty")
		}
		*target = key
		return nil
	})
}

func programFlag(cmd *cobra.Command, usage string, set func(task.Program)) {
	cmd.Flags().Func("program", usage, func(text string) error {
		program, err := task.ParseProgram(text)
		if err == nil {
			set(program)
		}
		return blameFlags(err)
	})
}

// countFlag refuses 0, which a request would take for its default.
func countFlag(cmd *cobra.Command, target *int, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < 1 {
			return errors.New("give a whole number, 1 or more")
		}
		return nil
	})
}

func limitFlag(cmd *cobra.Command, target *int) {
	countFlag(cmd, target, "limit", fmt.Sprintf("list at most `N` (default %d in a table on a terminal, and otherwise all)", screenRows))
}

func timeFlag(cmd *cobra.Command, target *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("write the time with its zone, like 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00")
		}
		*target = parsed
		return nil
	})
}

// oneArg accepts exactly one argument, and says what it is if there is none.
func oneArg(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give one argument, not %d: %s", len(args), what)
		}
		return nil
	}
}

// fileArg is the argument of the commands that read a file.
var fileArg = oneArg("a file, or - for standard input")

var taskArg = oneArg("a task's id")

// taskID accepts an id in either letter case.
func taskID(arg string) string { return strings.ToLower(strings.TrimSpace(arg)) }
