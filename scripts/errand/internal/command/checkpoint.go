package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

const (
	checkpointInterval = time.Second
	lastSaveTimeout    = 10 * time.Second
)

var errNotJSON = errors.New("it is not JSON")

// checkpointFile is the file through which a command reads and writes its
// checkpoint. It has a private folder, where the command can also put the
// temporary file of an atomic rename.
type checkpointFile struct {
	attempt Attempt
	path    string
	saved   []byte
	// reported is the last error that was logged.
	reported string
}

func newCheckpointFile(attempt Attempt) (*checkpointFile, error) {
	dir, err := os.MkdirTemp("", "errand-attempt-")
	if err != nil {
		return nil, err
	}
	file := &checkpointFile{attempt: attempt, path: filepath.Join(dir, "checkpoint.json"), saved: attempt.Checkpoint}
	if attempt.Checkpoint != nil {
		if err := os.WriteFile(file.path, attempt.Checkpoint, 0o600); err != nil {
			file.remove()
			return nil, err
		}
	}
	return file, nil
}

func (f *checkpointFile) remove() {
	if err := os.RemoveAll(filepath.Dir(f.path)); err != nil {
		f.attempt.LogError(err)
	}
}

// keepSaved saves the file whenever it has changed, until finish is called, which
// saves it once more and returns the error of that. It goes on after ctx has ended,
// since a command that is told to stop may write a last checkpoint.
func (f *checkpointFile) keepSaved(ctx context.Context) (finish func() error) {
	ctx = context.WithoutCancel(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-watching.Done():
				return
			case <-time.After(checkpointInterval):
				// Text that is not JSON may be half written, so only the last save reports it.
				if err := f.save(watching); err != nil && !errors.Is(err, errNotJSON) {
					_ = f.report(err) // The next save tries again.
				}
			}
		}
	})
	return func() error {
		stopWatching()
		watcher.Wait()
		last, cancel := context.WithTimeout(ctx, lastSaveTimeout)
		defer cancel()
		if err := f.save(last); err != nil {
			return f.report(err)
		}
		return nil
	}
}

// report explains a failed save, and logs it unless the last one logged was the same.
func (f *checkpointFile) report(cause error) error {
	err := fmt.Errorf("the checkpoint was not saved: %w", cause)
	if err.Error() != f.reported {
		f.reported = err.Error()
		f.attempt.LogError(err)
	}
	return err
}

func (f *checkpointFile) save(ctx context.Context) error {
	text, err := f.read()
	if err != nil || len(text) == 0 || bytes.Equal(text, f.saved) {
		return err
	}
	if fault := (input.Line{Number: 1, Text: text}).Syntax(); fault != nil {
		return fmt.Errorf("%w: %w", errNotJSON, fault)
	}
	if err := f.attempt.Save(ctx, text); err != nil {
		return err
	}
	f.saved = text
	return nil
}

// read returns nothing for a file that is missing or blank.
func (f *checkpointFile) read() ([]byte, error) {
	// The limit is on canonical bytes, so this leaves room for white space.
	const maxFileBytes = 4 * task.MaxCheckpointBytes
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("a checkpoint is at most %d bytes", task.MaxCheckpointBytes)
	}
	return bytes.TrimSpace(text), err
}
