package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // --time-zone must work in a bare container too.

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/rowfile"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
)

type sendFlags struct {
	format     rowfile.Format
	latenessUS *int64
	// The final watermark is at watermarkUS, or beyondUS after the latest row.
	watermarkUS, beyondUS *int64
	// watermarkTime is --watermark, if that is no duration. It is parsed once --time-unit is known.
	watermarkTime *string
	batchRows     int
	key           string

	dropLate, allowJumps, dryRun, wait bool
}

func sendCommand(a *cli.App) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send PIPELINE [FILE]",
		Short: "Send rows from JSON Lines or CSV, or only a watermark",
		Long: `Send the rows of a JSON Lines or CSV file, in order; - is standard input.

A watermark cannot be taken back, so the whole file is checked first, and nothing
is sent if a row is bad or late, or if a time is implausible. Sending the same
rows again adds nothing, and finishes a send that was cut off. A file that has
changed or grown is new as a whole.

Timers fire only as the watermark passes them: give --lateness or --watermark.`,
		Example: `  errand pipeline send account_monitor_v1 payments.csv --lateness 5s --wait
  errand pipeline send account_monitor_v1 payments.jsonl --time-unit ms --watermark +1m
  errand pipeline send account_monitor_v1 --watermark 2026-01-31T09:30:00Z`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 && (len(args) != 1 || f.watermarkTime == nil) {
				return errors.New("give a pipeline and a file (- is standard input), or a pipeline and --watermark TIME")
			}
			if f.watermarkTime == nil {
				return nil
			}
			us, err := rowfile.Format{Unit: f.format.Unit}.ParseTime(*f.watermarkTime)
			if f.watermarkUS = &us; err != nil {
				return errors.New("--watermark takes a number of --time-unit since 1970, a time with its zone like 2026-01-31T09:30:00Z, or +DURATION")
			}
			return nil
		},
	}
	f.addFlags(cmd)
	return onPipeline(a, cmd, func(ctx context.Context, c *client.Client, p process.Pipeline, files []string) error {
		return (&rowSender{App: a, sendFlags: f, client: c, pipeline: p}).run(ctx, files)
	})
}

func (f *sendFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("lateness", "keep the watermark this `DURATION` behind the latest row", func(text string) (err error) {
		f.latenessUS, err = parseMicroseconds(text)
		return err
	})
	flags.Func("watermark", "after the rows, raise the watermark to this `TIME`, or to +DURATION after the latest", f.setWatermark)
	flags.BoolVar(&f.dropLate, "drop-late", false, "send the other rows if some are late")
	flags.BoolVar(&f.allowJumps, "allow-jumps", false, "move the watermark even if times are implausible")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and add nothing")
	flags.BoolVar(&f.wait, "wait", false, "wait until the rows are processed, and fail if the pipeline halts")
	cli.CountFlag(cmd, &f.batchRows, "batch-rows", "put at most `N` rows in a batch (default: what the manifest's limits allow)")
	flags.Func("time-zone", "the `ZONE` of CSV times that have none, such as UTC or Europe/Paris", func(name string) (err error) {
		if name == "" {
			return errors.New("the zone is empty")
		}
		f.format.Zone, err = time.LoadLocation(name)
		return err
	})
	cli.ChoiceFlag(cmd, &f.format.Unit, "time-unit", "the `UNIT` of times that are numbers since 1970 (default us)",
		rowfile.Seconds, rowfile.Milliseconds, rowfile.Microseconds)
	cli.ChoiceFlag(cmd, &f.format.DecimalMark, "decimal-mark", "the `MARK` before a fraction in CSV", rowfile.Point, rowfile.Comma)
	cli.IdempotencyKeyFlag(cmd, &f.key)
	flags.Lookup("idempotency-key").Usage = "under a new `KEY`, rows that were sent before are added again"
}

func (f *sendFlags) setWatermark(text string) (err error) {
	f.watermarkTime, f.beyondUS = &text, nil
	if duration, relative := strings.CutPrefix(text, "+"); relative {
		f.watermarkTime = nil
		f.beyondUS, err = parseMicroseconds(duration)
	}
	return err
}

func parseMicroseconds(text string) (*int64, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d%time.Microsecond != 0 {
		return nil, errors.New("give a duration with its unit, like 0s, 500ms or 1h30m, in whole microseconds and not negative")
	}
	return new(d.Microseconds()), nil
}
