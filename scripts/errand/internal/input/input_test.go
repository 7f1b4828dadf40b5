package input

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"
)

func fileOf(source io.Reader) *File { return newFile("f", io.NopCloser(source)) }

// spell writes lines as "NUMBER:TEXT|", and an error as its message.
func spell(lines iter.Seq2[Line, error]) string {
	var text strings.Builder
	for line, err := range lines {
		if err != nil {
			text.WriteString(err.Error())
		} else {
			fmt.Fprintf(&text, "%d:%s|", line.Number, line.Text)
		}
	}
	return text.String()
}

func TestLinesAreTheSameHoweverTheFileWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"LF":               "1\n\n\"é\"\n",
		"CRLF":             "1\r\n\r\n\"é\"\r\n",
		"CR":               "1\r\r\"é\"\r",
		"mixed":            "1\r\n\n\"é\"\r",
		"no last line end": "1\n\n\"é\"",
		"blank lines":      "1\n \t\n\"é\"\n\n\n",
		"UTF-8 with a BOM": "\xef\xbb\xbf1\n\n\"é\"\n",
		"UTF-16":           "\xff\xfe1\x00\n\x00\n\x00\"\x00\xe9\x00\"\x00",
	} {
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := spell(fileOf(source).Lines(100)); got != `1:1|3:"é"|` {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestBadBytesAreLeftAsTheyAre(t *testing.T) {
	for _, mark := range []string{"", "\xef\xbb\xbf"} {
		if got := spell(fileOf(strings.NewReader(mark + "\"\xe9\"")).Lines(100)); got != "1:\"\xe9\"|" {
			t.Errorf("got %q", got)
		}
	}
}

func TestALineAtTheLimitIsReadAndALongerOneIsRefusedByNumber(t *testing.T) {
	for _, end := range []string{"", "\n", "\r\n", "678"} {
		got := spell(fileOf(strings.NewReader("1234\r\n12345" + end)).Lines(4))
		if got != "1:1234|f, line 2 is too long: the limit is 4 bytes" {
			t.Errorf("%q: got %q", end, got)
		}
	}
}

func TestReadAllStopsPastItsLimit(t *testing.T) {
	if text, err := fileOf(strings.NewReader("1234")).ReadAll(4); err != nil || string(text) != "1234" {
		t.Errorf("at the limit: %q, %v", text, err)
	}
	if _, err := fileOf(strings.NewReader("12345")).ReadAll(4); !errors.Is(err, ErrTooLong) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAFileIsOneDocumentOnlyIfItsFirstLineLeavesAValueOpen(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "",
		"{}\n{\n{}":             "1:{}|2:{|3:{}|",
		"\n[\r\n\r\n1]\r\n":     "2:[\n\n1]|",
		"title\n{}":             "1:title|2:{}|",
		"{\"a\":\"cut\n{}":      "1:{\"a\":\"cut|2:{}|",
		"[\n1,\n2,\n3,\n4444]":  "1:[\n1,\n2,\n3,\n4444]|",
		"[\n1,\n2,\n3,\n44444]": "f, line 1 opens a value that is too long: the limit is 16 bytes",
	} {
		if got := spell(fileOf(strings.NewReader(text)).Documents(16)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestASyntaxErrorNamesItsLineAndColumn(t *testing.T) {
	for text, want := range map[string]string{
		` {"a":1} `:          "<nil>",
		"{\n\"é\": NaN}":     "line 6, column 6: not valid JSON: invalid character 'N'",
		`{"a":1`:             "line 5, column 7: the JSON value is cut short",
		"1 2":                "line 5, column 3: more text follows",
		"2024-01-05":         "line 5, column 5: more text follows",
		"007":                "line 5, column 2: more text follows",
		"\"\xe9\"":           "line 5, column 2: not valid JSON: invalid UTF-8",
		`{"a":1,"\u0061":2}`: "line 5, column 8: not valid JSON: duplicate object member name",
		" ":                  "line 5, column 1: there is no JSON value",
	} {
		if got := fmt.Sprint(Line{5, []byte(text)}.Syntax()); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
