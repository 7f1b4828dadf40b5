package display

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	redrawInterval = 100 * time.Millisecond
	barColumns     = 24
	eraseLine      = "\r\x1b[K"
)

// Progress is a progress bar. Off a terminal it shows nothing. Errors in
// drawing it are not worth failing a command for, and are dropped.
type Progress struct {
	bar     *progressbar.ProgressBar
	printer *Printer
	// mu lets Show replace the bar, whose total is total, while another goroutine calls Clear.
	mu    sync.Mutex
	total int
}

// Progress starts a bar that counts up to total, or a spinner if total is 0.
func (p *Printer) Progress(label string, total int) *Progress {
	if !p.IsTerminal() {
		return &Progress{}
	}
	if total == 0 {
		total = -1 // the library's "unknown"
	}
	return &Progress{printer: p, bar: progressbar.NewOptions(total,
		progressbar.OptionSetWriter(p),
		progressbar.OptionSetDescription(Text(label)),
		progressbar.OptionSetWidth(barColumns),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(redrawInterval),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)}
}

// LaterProgress returns a bar that shows nothing until Show is called.
func (p *Printer) LaterProgress() *Progress { return &Progress{printer: p} }

// Show draws a bar from LaterProgress. Its total may change, and is 0 if it is not known.
func (p *Progress) Show(label string, done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if total > 0 {
		total = max(total, done)
	}
	if p.bar == nil || p.total != total || p.bar.IsFinished() {
		p.bar, p.total = p.printer.Progress(label, total).bar, total
	}
	p.Set(done)
	p.Label(label)
}

// Set shows that done units are complete.
func (p *Progress) Set(done int) {
	if p.bar != nil {
		_ = p.bar.Set(done)
	}
}

// Label changes the text before the bar.
func (p *Progress) Label(label string) {
	if p.bar != nil {
		p.bar.Describe(Text(label))
	}
}

// Clear takes the bar off the screen until it next changes. Call it before
// printing a line, and at the end.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		// The library's own way would leave what the terminal has echoed, such as ^C.
		_, _ = io.WriteString(p.printer, eraseLine)
	}
}
