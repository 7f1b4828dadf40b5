package cli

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

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
)

// DefaultName is the tenant, the namespace and the queue when none is given.
const DefaultName = "default"

// Scope is a tenant and a namespace.
type Scope struct{ Tenant, Namespace string }

// AddFlags adds --tenant and --namespace.
func (s *Scope) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.Tenant, "tenant", cmp.Or(os.Getenv("ERRAND_TENANT_ID"), DefaultName),
		"the tenant's `NAME`; ERRAND_TENANT_ID sets the default")
	cmd.Flags().StringVar(&s.Namespace, "namespace", cmp.Or(os.Getenv("ERRAND_NAMESPACE"), DefaultName),
		"the namespace's `NAME`; ERRAND_NAMESPACE sets the default")
}

// ChoiceFlag adds a flag that takes one of a few words, and completes them.
func ChoiceFlag[T ~string](cmd *cobra.Command, target *T, name, usage string, choices ...T) {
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

// StateFlag adds --state, which takes a task's state.
func StateFlag(cmd *cobra.Command, target *task.State, usage string) {
	ChoiceFlag(cmd, target, "state", usage, task.Queued, task.Running, task.Waiting, task.Succeeded, task.Failed, task.Cancelled)
}

// PriorityFlag adds --priority.
func PriorityFlag(cmd *cobra.Command, target *task.Priority) {
	ChoiceFlag(cmd, target, "priority", "the work's `PRIORITY` (default normal)", task.PriorityHigh, task.PriorityNormal, task.PriorityLow)
}

// CorrelationKeyFlag adds --correlation-key. *target stays nil unless it is given, since the empty string is a valid key.
func CorrelationKeyFlag(cmd *cobra.Command, target **string, usage string) {
	cmd.Flags().Func("correlation-key", usage, func(key string) error {
		*target = &key
		return nil
	})
}

// IdempotencyKeyFlag adds --idempotency-key. It refuses an empty key, which is most likely an unset shell
// variable and would otherwise mean no key at all.
func IdempotencyKeyFlag(cmd *cobra.Command, target *string) {
	cmd.Flags().Func("idempotency-key", "identify the work by `KEY`; a new key runs the same work again", func(key string) error {
		if key == "" {
			return errors.New("the key is empty")
		}
		*target = key
		return nil
	})
}

// ProgramFlag adds --program, and calls set each time that it is given.
func ProgramFlag(cmd *cobra.Command, usage string, set func(task.Program)) {
	cmd.Flags().Func("program", usage, func(text string) error {
		program, err := task.ParseProgram(text)
		if err == nil {
			set(program)
		}
		return BlameFlags(err)
	})
}

// CountFlag adds a flag that takes a number from 1 up. It refuses 0, which in a request would mean the default.
func CountFlag(cmd *cobra.Command, target *int, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < 1 {
			return errors.New("give a whole number, 1 or more")
		}
		return nil
	})
}

// LimitFlag adds --limit, for PrintFirst.
func LimitFlag(cmd *cobra.Command, target *int) {
	CountFlag(cmd, target, "limit", fmt.Sprintf("list at most `N` (default %d in a table on a terminal, and otherwise all)", screenRows))
}

// TimeFlag adds a flag that takes an RFC 3339 time.
func TimeFlag(cmd *cobra.Command, target *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("write the time with its zone, like 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00")
		}
		*target = parsed
		return nil
	})
}

// Args accepts exactly count arguments. what describes them, for the error.
func Args(count int, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("give %s, not %d: %s", display.Count(count, "argument"), len(args), what)
		}
		return nil
	}
}

// FileArg is the argument of the commands that read a file.
var FileArg = Args(1, "a file, or - for standard input")
