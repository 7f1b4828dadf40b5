package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/scripts/errand/internal/rowfile"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// explainWaitAfter is how long --wait waits before it says why the pipeline is not running.
const explainWaitAfter = 3 * time.Second

// sendReport is what a send did. A row is accepted, dropped or repeated.
type sendReport struct {
	PipelineID   string `json:"pipeline_id"`
	Rows         int    `json:"rows"`
	AcceptedRows int    `json:"accepted_rows"`
	DroppedRows  int    `json:"dropped_rows"`
	RepeatedRows int    `json:"repeated_rows"`
	// Sequence is that of the last batch.
	Sequence    uint64 `json:"sequence"`
	WatermarkUS *int64 `json:"watermark_us"`
}

// rowSender is one run of "errand pipeline send".
type rowSender struct {
	*cli.App
	sendFlags
	client *client.Client
	// pipeline is as it was before anything was sent.
	pipeline process.Pipeline
	plan     *rowfile.Plan
	// next is the first batch that is not known to be in the pipeline.
	next int
	done sendReport
}

func (s *rowSender) run(ctx context.Context, files []string) error {
	d, err := process.FromManifestJSON(s.pipeline.Manifest)
	if err != nil {
		return err
	}
	s.plan = rowfile.NewPlan(rowfile.Options{
		Format: s.format, Descriptor: *d, WatermarkUS: s.pipeline.WatermarkUS, LatenessUS: s.latenessUS,
		BatchRows: int64(s.batchRows), Now: time.Now(),
	})
	defer s.plan.Close()
	for _, path := range files {
		if err := s.read(ctx, path); err != nil {
			return err
		}
	}
	s.done = sendReport{
		PipelineID: s.pipeline.PipelineID, Rows: s.plan.Rows, Sequence: s.pipeline.AcceptedSequence, WatermarkUS: s.pipeline.WatermarkUS,
	}
	if err := s.skipRepeats(ctx); err != nil {
		return err
	}
	if err := s.checkTimes(); err != nil {
		return err
	}
	if s.dryRun {
		s.Notef("This is a dry run. Without --dry-run, the rows would be sent.")
	} else if err := s.sendAll(ctx); err != nil {
		return err
	}
	s.show()
	return s.finish(ctx)
}

func (s *rowSender) read(ctx context.Context, path string) error {
	file, err := input.Open(path, s.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.plan.Read(ctx, file); err != nil {
		return err
	}
	s.warnOf(s.plan.Notes)
	if bad := s.plan.Bad; bad.Count == 1 {
		return task.ErrInvalidInput.Problemf("nothing was sent: %s, %s", file.Name, bad.Examples[0])
	} else if bad.Count > 1 {
		s.warnOf(bad)
		return task.ErrInvalidInput.Problemf("nothing was sent: %s has %d bad rows, from %s", file.Name, bad.Count, bad.Examples[0])
	}
	if s.plan.Rows == 0 {
		return fmt.Errorf("%s has no rows", file.Name)
	}
	if s.beyondUS != nil {
		s.watermarkUS = new(min(s.plan.LatestUS, math.MaxInt64-*s.beyondUS) + *s.beyondUS)
	}
	return nil
}

func (s *rowSender) warnOf(findings rowfile.Findings) {
	for _, example := range findings.Examples {
		s.Warnf("%s", example)
	}
	if more := findings.Count - len(findings.Examples); more > 0 {
		s.Warnf("and %d more", more)
	}
}

// skipRepeats finds the batches that an earlier send of the same rows delivered, so that their rows
// are not reported as late. It probes by sending a batch that is behind the watermark, which adds
// nothing: the service either recognises it as a repeat or refuses it as late.
//
// Batches are sent in order, so the repeats come first, and a binary search finds the last.
func (s *rowSender) skipRepeats(ctx context.Context) error {
	var behind []int
	for i, batch := range s.plan.Batches {
		if batch.Behind {
			behind = append(behind, i)
		}
	}
	for len(behind) > 0 {
		middle := len(behind) / 2
		batch := s.plan.Batches[behind[middle]]
		switch _, err := s.sendBatch(ctx, batch, false); {
		case errors.Is(err, task.ErrLateRow):
			behind = behind[:middle]
		case err != nil:
			return err
		default:
			s.next, s.done.RepeatedRows = behind[middle]+1, batch.First+batch.Rows
			behind = behind[middle+1:]
		}
	}
	return nil
}

func (s *rowSender) checkTimes() error {
	if s.watermarkUS != nil {
		s.plan.CheckWatermark(*s.watermarkUS)
	}
	// A jump comes first, since it may be why the rows after it are late.
	late, jumps := s.plan.Late(s.next), s.plan.Jumps
	s.warnOf(jumps)
	s.warnOf(late)
	switch {
	case jumps.Count > 0 && !s.allowJumps && (s.latenessUS != nil || s.watermarkUS != nil):
		return cli.WithHint(
			fmt.Errorf("nothing was sent: %s, and a watermark cannot be taken back", display.Count(jumps.Count, "implausible time")),
			"Correct the times or, if they are right, add --allow-jumps.",
		)
	case late.Count > 0 && !s.dropLate:
		hint := "Sort the file by time, raise --lateness, or add --drop-late to send the rest."
		if s.next < len(s.plan.Batches) && s.pipeline.WatermarkUS != nil && s.plan.EarliestUS < *s.pipeline.WatermarkUS {
			hint = fmt.Sprintf("The pipeline's watermark is at %s already. Add --drop-late to send the rest.", eventTime(s.pipeline.WatermarkUS))
		}
		return cli.WithHint(task.ErrLateRow.Problemf("nothing was sent: %s", display.Count(late.Count, "late row")), hint)
	}
	return nil
}

func (s *rowSender) sendAll(ctx context.Context) error {
	progress := s.Notes.Progress("sending", s.plan.Rows)
	defer progress.Clear()
	for _, batch := range s.plan.Batches[s.next:] {
		progress.Set(batch.First)
		receipt, err := s.sendBatch(ctx, batch, s.dropLate)
		if errors.Is(err, task.ErrIdempotencyConflict) {
			return err
		} else if err != nil {
			return cli.WithHint(fmt.Errorf("the batch from line %d: %w", batch.Line, err),
				"The batches before it were accepted. Running the command again is safe, and sends the rest.")
		}
		// receipt.Repeated would also be true if the client had retried a new batch, so compare sequences.
		if receipt.Sequence <= s.pipeline.AcceptedSequence {
			s.done.RepeatedRows += batch.Rows
			continue
		}
		s.done.AcceptedRows += receipt.AcceptedRows
		s.done.DroppedRows += len(receipt.Dropped)
		s.done.Sequence, s.done.WatermarkUS = receipt.Sequence, receipt.WatermarkUS
	}
	if s.watermarkUS == nil || s.done.WatermarkUS != nil && *s.done.WatermarkUS >= *s.watermarkUS {
		return nil
	}
	receipt, err := s.client.SendBatch(ctx, s.pipeline.PipelineID, process.Batch{WatermarkUS: s.watermarkUS}, client.SendOptions{})
	s.done.Sequence, s.done.WatermarkUS = receipt.Sequence, receipt.WatermarkUS
	return err
}

// sendBatch sends one batch. Its idempotency key is a hash of all the rows and the index of its first
// row. So sending the same rows in batches of another size is a conflict, and adds no row twice.
func (s *rowSender) sendBatch(ctx context.Context, batch rowfile.Batch, dropLate bool) (process.Receipt, error) {
	body, err := s.plan.Load(batch)
	if err != nil {
		return process.Receipt{}, err
	}
	body.AllowJumps = s.allowJumps && s.latenessUS != nil
	key := fmt.Sprintf("send-%x-%d", sha256.Sum256(append(s.plan.Digest[:], s.key...)), batch.First)
	receipt, err := s.client.SendBatch(ctx, s.pipeline.PipelineID, body, client.SendOptions{IdempotencyKey: key, DropLate: dropLate})
	if errors.Is(err, task.ErrIdempotencyConflict) {
		err = cli.WithHint(fmt.Errorf("these rows were sent before, in batches of another size: %w", err),
			"To finish that send, give the --batch-rows that it had. To add the rows again, give a new --idempotency-key.")
	}
	return receipt, err
}

func (s *rowSender) show() {
	if s.JSON {
		s.Out.JSON(s.done)
		return
	}
	table := s.Out.Table()
	if s.plan.Rows > 0 {
		table.Field("read", fmt.Sprintf("%s, from %s to %s",
			display.Count(s.plan.Rows, "row"), eventTime(&s.plan.EarliestUS), eventTime(&s.plan.LatestUS)))
		table.Field("added", display.Count(s.done.AcceptedRows, "row"))
	}
	if s.done.DroppedRows > 0 {
		table.Field("dropped", display.Count(s.done.DroppedRows, "late row"))
	}
	if s.done.RepeatedRows > 0 {
		table.Field("sent before", display.Count(s.done.RepeatedRows, "row"))
	}
	table.Field("watermark", cmp.Or(eventTime(s.done.WatermarkUS), "none yet, so no timer fires; see --lateness and --watermark"))
	table.Flush()
}

// finish waits if it was asked to, and mentions a halt.
func (s *rowSender) finish(ctx context.Context) error {
	if !s.wait || s.dryRun {
		if halt := s.pipeline.Error; halt != nil {
			s.Warnf("%s", haltSummary(halt))
		}
		return nil
	}
	w := s.Watch(s.client)
	return w.RetryOutages(ctx, func() error { return s.await(ctx, w) })
}

func (s *rowSender) await(ctx context.Context, w *cli.Watcher) error {
	for {
		round, cancel := context.WithTimeout(ctx, explainWaitAfter)
		p, err := s.client.WaitProcessed(round, s.pipeline.PipelineID, s.done.Sequence)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			p, err = s.client.Pipeline(ctx, s.pipeline.PipelineID)
		}
		switch {
		case err != nil || p.ProcessedSequence >= s.done.Sequence:
			return err
		case p.Error != nil:
			return cli.WithHint(errors.New(haltSummary(p.Error)),
				`No row is lost. See "errand pipeline get", and then resume, skip or upgrade the pipeline.`)
		case p.WaitReason != "":
			w.SayOnce("Waiting: " + p.WaitReason)
		}
	}
}
