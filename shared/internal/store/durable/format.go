package durable

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// NewestFormat is the newest stored format that this release reads and writes.
const NewestFormat = 2

// FormatKey is the key of the one record that holds the deployment's format. Without it the format is 1.
var FormatKey = KeyOf("deployment", "format")

// formatRecord holds the deployment's format, which only rises, so that a rollback of the stack cannot lower it.
type formatRecord struct {
	Format  int            `json:"format"`
	Unknown jsontext.Value `json:",embed"`
}

// RaiseFormat stores Config.Format as the deployment's format, unless that is as high already. Once that is known it does no I/O.
func (b *Backend) RaiseFormat(ctx context.Context) error {
	if b.Format <= max(1, int(b.storedFormat.Load())) {
		return nil
	}
	_, err := b.loadFormat(ctx)
	return err
}

// loadFormat returns the deployment's format, after raising it to Config.Format.
func (b *Backend) loadFormat(ctx context.Context) (int, error) {
	c, err := b.formats.Change(ctx, FormatKey, func(f *formatRecord, _ bool) (record.Change, error) {
		if b.Format <= max(1, f.Format) {
			return record.Change{}, nil
		}
		f.Format = b.Format
		return record.Write(), nil
	})
	if err != nil || c.Value == nil {
		return 1, err
	}
	b.storedFormat.Store(int64(c.Value.Format))
	return c.Value.Format, nil
}

// RequireFormat is the one check of features. It refuses a feature that needs a newer
// format than the deployment's, by name and with the remedy. feature is a plural, such as "steps".
func (b *Backend) RequireFormat(ctx context.Context, needed int, feature string) error {
	if int(b.storedFormat.Load()) >= needed {
		return nil
	}
	format, err := b.loadFormat(ctx)
	if err != nil || format >= needed {
		return err
	}
	return task.ErrFormatTooOld.Problemf("%s need format %d, and this deployment is at format %d: "+
		"upgrade every worker that uses the table, then set Format to %d in the stack's props and deploy", feature, needed, format, needed)
}

// format returns the first byte of a record: the oldest format whose code would handle it rightly. Older code refuses the record.
func (t table[T]) format(value *T) byte {
	format := 1
	if t.kind.Format != nil {
		format = t.kind.Format(value)
	}
	// Format 1 code ignores the outbox. That only delays the removal of a blob, but it would lose an event.
	if slices.ContainsFunc(outboxOf(value).Pending, func(e record.Effect) bool { return e.Kind == record.DeliverEffect }) {
		format = max(format, 2)
	}
	return byte(format)
}
