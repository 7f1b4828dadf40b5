package canon_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/errand/errand/shared/internal/wire/canon"
)

// agree fails unless both encoders refuse src, or both give the same bytes and
// those are a fixed point. It reports whether src was accepted.
func agree(t *testing.T, src []byte) bool {
	t.Helper()
	want, naiveErr := naive(src)
	got, err := canon.Value(src, math.MaxInt)
	if (err == nil) != (naiveErr == nil) || err == nil && string(got) != want {
		t.Fatalf("for %q\n got %q, %v\nwant %q, %v", src, got, err, want, naiveErr)
	}
	if err != nil {
		return false
	}
	if again, err := canon.Value(got, len(got)); err != nil || !bytes.Equal(again, got) {
		t.Fatalf("the canonical %q became %q, %v", got, again, err)
	}
	return true
}

// writer makes JSON text in many spellings, some of it illegal.
type writer struct{ *rand.Rand }

func pick[T any](w writer, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w writer) space() string { return pick(w, "", "", "", " ", "\t", "\r\n") }

func (w writer) value(depth int) string {
	switch kind := w.IntN(8); {
	case kind == 0 && depth > 0:
		return "[" + w.list(func() string { return w.value(depth - 1) }) + "]"
	case kind <= 2 && depth > 0:
		return "{" + w.list(func() string { return w.text() + w.space() + ":" + w.space() + w.value(depth-1) }) + "}"
	case kind <= 3:
		return w.text()
	case kind <= 6:
		return w.number()
	default:
		return pick(w, "true", "false", "null")
	}
}

func (w writer) list(element func() string) string {
	elements := make([]string, w.IntN(6))
	for i := range elements {
		elements[i] = w.space() + element() + w.space()
	}
	return strings.Join(elements, ",")
}

// text draws on characters whose order differs by escaping, in UTF-8 and in UTF-16.
func (w writer) text() string {
	var out strings.Builder
	for range w.IntN(4) {
		c := pick(w, []rune("\x00\x1f\b\f\n\r\t !\"/<\\Aab\x7f\u0080é\u2028\ud7ff\ue000\ufffd\uffff\U00010000\U0010ffff")...)
		switch {
		case w.IntN(3) == 0:
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&out, pick(w, `\u%04x`, `\u%04X`), unit)
			}
		case c == '/':
			out.WriteString(pick(w, "/", `\/`))
		default:
			quoted := naiveString(string(c))
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return `"` + out.String() + `"`
}

func (w writer) digits(most int) string {
	digits := make([]byte, 1+w.IntN(most))
	for i := range digits {
		digits[i] = pick(w, []byte("000001234567899999")...)
	}
	return string(digits)
}

func (w writer) number() string {
	whole := pick(w, "", "-") + strconv.FormatUint(w.Uint64()>>w.IntN(70), 10)
	switch w.IntN(6) {
	case 0:
		return whole
	case 1:
		return whole + "." + w.digits(18)
	case 2:
		return pick(w, "0.", "-0.", "0.0000", "0.00000") + w.digits(16)
	case 3:
		return whole + pick(w, "", "."+w.digits(4)) + pick(w, "e", "E") + pick(w, "", "+", "-") + w.digits(2)
	case 4:
		return strconv.FormatFloat(w.NormFloat64()*math.Pow10(w.IntN(26)-8), pick[byte](w, 'e', 'f'), pick(w, -1, 14, 15, 16), 64)
	default:
		return strconv.FormatFloat(math.Float64frombits(w.Uint64()), 'e', pick(w, -1, 3, 17), 64)
	}
}

func (w writer) damage(src []byte) []byte {
	at := w.IntN(len(src))
	return bytes.Join([][]byte{src[:at], src[at+w.IntN(2):]}, []byte(pick(w, "", ",", `"`, "]", "}", "0", "e", "\xff", `\ud800`, "\x00")))
}

func TestTheEncoderAgreesWithANaiveOneOnGeneratedDocuments(t *testing.T) {
	const documents = 20_000
	w := writer{rand.New(rand.NewPCG(1, 2))}
	accepted := 0
	for i := range documents {
		src := []byte(w.space() + w.value(4) + w.space())
		if i%4 == 0 {
			src = w.damage(src)
		}
		if agree(t, src) {
			accepted++
		}
	}
	if accepted < documents/2 || accepted > documents*9/10 {
		t.Errorf("%d of %d documents were legal; the generator must exercise both verdicts", accepted, documents)
	}
}

func TestTheEncoderAgreesWithANaiveOneOnGeneratedNumbers(t *testing.T) {
	w := writer{rand.New(rand.NewPCG(3, 4))}
	for range 100_000 {
		agree(t, []byte(w.number()))
	}
}

func FuzzTheEncoderAgreesWithANaiveOne(f *testing.F) {
	w := writer{rand.New(rand.NewPCG(5, 6))}
	for range 30 {
		f.Add([]byte(w.value(3)))
	}
	f.Add([]byte(`{"b":[-0,1e16,0.00001],"\u0061":"\ud83d\ude00","a":18446744073709551616}`))
	f.Add([]byte(nested(canon.MaxDepth)))
	f.Fuzz(func(t *testing.T, src []byte) { agree(t, src) })
}
