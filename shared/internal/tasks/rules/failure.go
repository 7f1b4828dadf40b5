package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"

	"github.com/errand/errand/shared/task"
)

// maxPatternBytes bounds the part of an error's text that decides its group.
const maxPatternBytes = 200

// FailureGroup is what failed tasks have in common when their errors differ only in ids and numbers.
type FailureGroup struct {
	// ID is 16 hexadecimal digits, made of the program's id, the code and the pattern.
	ID      string
	Code    task.FailureCode
	Pattern string
}

// FailureGroup returns the group of a failed task. For any other task it is zero.
func (t *Task) FailureGroup() FailureGroup {
	failure := t.Failure()
	if t.State != task.Failed || failure == nil {
		return FailureGroup{}
	}
	pattern := Mask(failure.Message)
	sum := sha256.Sum256([]byte(t.ProgramID + "\n" + string(failure.Code) + "\n" + pattern))
	return FailureGroup{ID: hex.EncodeToString(sum[:8]), Code: failure.Code, Pattern: pattern}
}

// HasFailedMembers reports whether the task succeeded although members of its latest fan-out failed.
func (t *Task) HasFailedMembers() bool {
	return t.State == task.Succeeded && t.FanOut != nil && t.FanOut.Failed > 0
}

// mask replaces one kind of text that varies between errors with the same cause.
type mask struct {
	text    *regexp.Regexp
	replace func(string) string
}

func with(placeholder string) func(string) string { return func(string) string { return placeholder } }

// masks are applied in order. They are compiled on first use, which keeps that out of a function's cold start.
var masks = sync.OnceValue(func() []mask {
	return []mask{
		{regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`), with("<id>")},
		{regexp.MustCompile(`[\w.+-]+@[A-Za-z][\w-]*(\.[\w-]+)+`), with("<id>")},
		{regexp.MustCompile(`\b(\d+(\.\d+)?(ns|µs|us|ms|s|m|h))+\b`), with("<n>")},
		{regexp.MustCompile(`\w+`), maskWord},
		// A sign, a fraction, or the parts of a date or an address are all one number.
		{regexp.MustCompile(`(\B-)?<n>([.,:/-]<n>)*`), with("<n>")},
	}
})

var digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })

// maskWord masks a word that looks like a random id as a whole, and otherwise only its digits.
func maskWord(word string) string {
	const shortestHexID, shortestID = 8, 12
	hexadecimal := strings.TrimPrefix(strings.ToLower(word), "0x")
	switch isHex := strings.Trim(hexadecimal, "0123456789abcdef") == ""; {
	case isHex && (len(hexadecimal) < len(word) || len(word) >= shortestHexID):
		return "<n>" // Some hexadecimal ids have only digits, and some have none, so all get the mask of a number.
	case !strings.ContainsAny(word, "0123456789"):
		return word
	case isHex:
		return "<n>"
	case strings.Contains(word, "_"):
		parts := strings.Split(word, "_") // The prefix of an id such as cus_9aB3xQ says what it is.
		for i, part := range parts {
			parts[i] = maskWord(part)
		}
		return strings.Join(parts, "_")
	case len(word) >= shortestID || len(digits().FindAllStringIndex(word, 2)) > 1:
		return "<id>"
	default:
		return digits().ReplaceAllString(word, "<n>")
	}
}

// Mask returns the start of the first line of an error's text, with its ids and numbers replaced by <id> and <n>.
// A Python traceback names its error on the last line, so that line is taken.
func Mask(message string) string {
	message = strings.TrimSpace(message)
	line, _, _ := strings.Cut(message, "\n")
	if strings.HasSuffix(strings.TrimSpace(line), "Traceback (most recent call last):") {
		line = message[strings.LastIndexByte(message, '\n')+1:]
	}
	for _, m := range masks() {
		line = m.text.ReplaceAllStringFunc(line, m.replace)
	}
	return strings.TrimSpace(strings.ToValidUTF8(line[:min(len(line), maxPatternBytes)], ""))
}
