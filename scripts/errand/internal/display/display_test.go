package display

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestTextSpellsOutWhatATerminalWouldActOn(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 👩‍💻 \ufffd":  "plain é 日本 👩‍💻 \ufffd",
		"\x1b[2J\a":              `\u001b[2J\u0007`,
		"a\r\n\tb":               `a\u000d\n\tb`,
		"\u009b\x7f\u202e\u2028": `\u009b\u007f\u202e\u2028`,
		"\x9b\xff":               `\x9b\xff`,
	} {
		if got := Text(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestJSONIsOneSafeLineWithEveryDigit(t *testing.T) {
	var out strings.Builder
	NewPrinter(&out).JSON(json.RawMessage("[18446744073709551615,\n 1.0, \"<\u009b>\"]"))
	if want := `[18446744073709551615,1.0,"<\u009b>"]` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestACellCannotBreakItsTable(t *testing.T) {
	var out strings.Builder
	table := NewPrinter(&out).Table("A", "B")
	table.Row("x\ty\nz", "")
	table.Flush()
	table.Flush()
	if want := "A        B\nx\\ty\\nz  -\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestBriefCutsAfter80Characters(t *testing.T) {
	full := strings.Repeat("é", 80)
	if Brief(full) != full || Brief(full+"x") != full+"…" {
		t.Errorf("got %q and %q", Brief(full), Brief(full+"x"))
	}
}

func TestAPrinterRemembersAFailedWrite(t *testing.T) {
	reader, writer := io.Pipe()
	full := errors.New("disk full")
	reader.CloseWithError(full)
	printer := NewPrinter(writer)
	printer.Linef("lost")
	if !errors.Is(printer.Err(), full) {
		t.Errorf("got %v", printer.Err())
	}
}

func TestProgressIsSilentOffATerminal(t *testing.T) {
	var out strings.Builder
	progress := NewPrinter(&out).Progress("work", 2)
	progress.Set(1)
	progress.Label("more")
	progress.Clear()
	if out.Len() > 0 {
		t.Errorf("got %q", out.String())
	}
}
