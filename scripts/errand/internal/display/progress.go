package display

import (
	"io"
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
	if p.bar != nil {
		// The library's own way would leave what the terminal has echoed, such as ^C.
		_, _ = io.WriteString(p.printer, eraseLine)
	}
}
