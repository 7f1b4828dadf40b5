package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// PastFlag adds a flag that takes an RFC 3339 time, or how long ago, such as 90m or 7d.
func PastFlag(cmd *cobra.Command, target *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
			*target = at
			return nil
		}
		ago, err := time.ParseDuration(text)
		if count, inDays := strings.CutSuffix(text, "d"); inDays {
			var days uint64
			days, err = strconv.ParseUint(count, 10, 14)
			ago = time.Duration(days) * 24 * time.Hour
		}
		if err != nil || ago < 0 {
			return errors.New("say how long ago, like 90m or 7d, or give a time with its zone, like 2030-01-31T09:00:00Z")
		}
		*target = time.Now().Add(-ago)
		return nil
	})
}

// TextFlag adds a flag that refuses empty text, which is most likely an unset shell variable and would otherwise widen a filter.
func TextFlag(cmd *cobra.Command, target *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *target = text; text == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}
