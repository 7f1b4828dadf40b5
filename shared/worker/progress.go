package worker

import "github.com/errand/errand/shared/task"

// SetProgress says how far the handler has come. The task shows it within a second. It does not wait, and
// only the latest is sent, so it may be called for every item. total is 0 if it is not known. The message is cut to 256 bytes.
func (j *Job[T]) SetProgress(done, total int64, message string) {
	if j.attempt != nil {
		j.attempt.SetProgress(task.Progress{Done: done, Total: total, Message: message})
	}
}
