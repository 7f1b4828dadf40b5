// Package display writes what the command line shows. Whatever goes through it
// stays text: no control character from a payload, a name or an error reaches
// the terminal.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// isUnsafe reports whether a terminal would act on r instead of showing it.
// All such runes are below U+10000, so Text can escape them with four hex digits.
func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Text returns s on one line, with controls and bad bytes spelled as escapes.
// Valid compact JSON stays valid and keeps its meaning.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, isUnsafe) {
		return s
	}
	var safe strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, s[0])
		case r == '\n':
			safe.WriteString(`\n`)
		case r == '\t':
			safe.WriteString(`\t`)
		case isUnsafe(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteString(s[:size])
		}
		s = s[size:]
	}
	return safe.String()
}

// Brief returns the start of s for a table's cell, marking a cut with "…".
func Brief(s string) string {
	const maxRunes = 80
	if start := fmt.Sprintf("%.*s", maxRunes, s); len(start) < len(s) {
		return start + "…"
	}
	return s
}

// Time formats t in RFC 3339 and UTC, to the second. The zero time is empty.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Count formats a number of things: "1 task", "2 tasks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
