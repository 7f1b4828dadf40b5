package examples

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// maxListedFailures keeps the report small however many files cannot be read.
const maxListedFailures = 20

var countFileProgram = task.Program{ID: "word-count-file", Version: "1"}

type folder struct {
	// Dir is inside the worker's working directory, so that a submitter cannot read the rest of its disk.
	Dir string `json:"dir"`
}

type wordReport struct {
	Files int   `json:"files"`
	Words int64 `json:"words"`
	// Unread counts the files that failed, and Errors explains the first few.
	Unread int      `json:"unread"`
	Errors []string `json:"errors,omitempty"`
}

// wordCount fans out over the files under a folder, then adds up their words.
func wordCount(ctx context.Context, job *worker.Job[folder]) (report wordReport, err error) {
	if job.FanOut == nil {
		paths, err := listFiles(job.Data.Dir)
		if err != nil || len(paths) == 0 {
			return report, worker.Permanent(err)
		}
		return report, worker.FanOut(countFileProgram, paths, worker.FanOutOptions{Mode: task.AllSettled})
	}
	for member, err := range worker.Members[int64](ctx, job) {
		switch {
		case err != nil:
			return report, err
		case member.State == task.Succeeded:
			report.Files++
			report.Words += member.Value
		default:
			if report.Unread++; report.Unread <= maxListedFailures {
				report.Errors = append(report.Errors, fmt.Sprintf("%s: %v", member.Data, member.Error))
			}
		}
	}
	return report, nil
}

func listFiles(dir string) (paths []string, err error) {
	if !filepath.IsLocal(dir) {
		return nil, fmt.Errorf("dir must be a relative path inside the worker's working directory, not %q", dir)
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), filepath.ToSlash(filepath.Clean(dir)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if paths = append(paths, path); len(paths) > task.MaxFanOutItems {
				err = fmt.Errorf("%s holds more than %d files", dir, task.MaxFanOutItems)
			}
		}
		return err
	})
	return paths, err
}

// countFile counts the words of one file, which white space separates.
func countFile(ctx context.Context, job *worker.Job[string]) (words int64, err error) {
	file, err := os.OpenInRoot(".", job.Data)
	if err != nil {
		return 0, worker.Permanent(err)
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	scanner.Split(bufio.ScanWords)
	for ctx.Err() == nil && scanner.Scan() {
		words++
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return 0, worker.Permanent(errors.New("the file has a word of over 64 KiB, so it is not text"))
	}
	return words, errors.Join(ctx.Err(), scanner.Err())
}
