package canon_test

import (
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/canon"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func wantRefusal(t *testing.T, err error, pointer, cause string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %q at %q", cause, pointer)
	}
	if at, detail := canon.Explain(err); at != pointer || !strings.Contains(detail, cause) {
		t.Errorf("got %v, want %q at %q", err, cause, pointer)
	}
}

func TestValuesHaveOneSpelling(t *testing.T) {
	for src, want := range map[string]string{
		"[1, 1.0, 1e0, 10E-1, 1.50]":                       "[1,1.0,1.0,1.0,1.5]",
		"[0, -0, 0.0, -0.0, 0e5, 1e-999]":                  "[0,-0.0,0.0,-0.0,0.0,0.0]",
		"[1e-5, 0.000009, 1.5e-7, 1e-100]":                 "[0.00001,9e-6,1.5e-7,1e-100]",
		"[1e15, 9999999999999998.0, 1e16]":                 "[1000000000000000.0,9999999999999998.0,1e+16]",
		"[0.10000000000000001, 9007199254740993.0]":        "[0.1,9007199254740992.0]",
		"[4.9e-324, 1.7976931348623157e308]":               "[5e-324,1.7976931348623157e+308]",
		"[18446744073709551615, -9223372036854775808]":     "[18446744073709551615,-9223372036854775808]",
		`"\u0041\/\u000A\u001F\u007f\u2028\ud83d\ude00<&"`: "\"A/\\n\\u001f\x7f\u2028😀<&\"",
		`{"😀":1,"\uffff":2,"a":{"b":0,"":0},"\n":4}`:       "{\"\\n\":4,\"a\":{\"\":0,\"b\":0},\"\uffff\":2,\"😀\":1}",
		nested(canon.MaxDepth):                             nested(canon.MaxDepth),
	} {
		if got, err := canon.Value([]byte(src), 1000); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", src, got, err, want)
		}
	}
}

func TestARefusalNamesItsCauseAndPlace(t *testing.T) {
	for _, c := range []struct{ src, pointer, cause string }{
		{" ", "", "empty"},
		{"\ufeff1", "", "byte order mark"},
		{"1 2", "", "trailing bytes"},
		{`{"a":[1,`, "/a", "ends in the middle"},
		{`{"a":[1,]}`, "/a", "invalid character"},
		{`{"a":"` + "\xff" + `"}`, "/a", "invalid UTF-8"},
		{`["\ud800"]`, "/0", "surrogate"},
		{`[{"a/b":1,"c":2,"a\/b":3}]`, "/0/a~1b", "duplicate key"},
		{`[0,18446744073709551616]`, "/1", "send it as a string"},
		{`[-9223372036854775809]`, "/0", "outside the ranges"},
		{`{"x":1.8e308}`, "/x", "too large for a 64-bit float"},
		{nested(canon.MaxDepth + 1), strings.Repeat("/0", canon.MaxDepth), "more than 64 containers"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			_, err := canon.Value([]byte(c.src), 1000)
			wantRefusal(t, err, c.pointer, c.cause)
		})
	}
}

func TestTheSizeLimitCountsCanonicalBytes(t *testing.T) {
	for src, size := range map[string]int{`[ "\u0041" ]`: len(`["A"]`), `{"a":[1e3]}`: len(`{"a":[1000.0]}`)} {
		if _, err := canon.Value([]byte(src), size); err != nil {
			t.Errorf("%s within %d bytes: %v", src, size, err)
		}
		for limit := range size {
			_, err := canon.Value([]byte(src), limit)
			wantRefusal(t, err, "", "over the limit")
		}
	}
}

func TestAValueOutlivesItsInputAndLaterReads(t *testing.T) {
	src := []byte(`{"b":1,"a":2}`)
	first, err := canon.Value(src, 100)
	if err != nil || string(src) != `{"b":1,"a":2}` {
		t.Fatalf("the input became %s, with the error %v", src, err)
	}
	clear(src)
	_, err = canon.Value([]byte(`{"z":{"y":[0,`), 100)
	wantRefusal(t, err, "/z/y", "ends in the middle")
	second, err := canon.Value([]byte(`{"d":3,"c":4}`), 100)
	if got := string(first) + string(second); err != nil || got != `{"a":2,"b":1}{"c":4,"d":3}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func readTypes(r *canon.Reader) {
	for name := range r.Object("text") {
		switch name {
		case "text":
			r.Text()
		case "bool":
			r.Bool()
		case "int":
			r.Int()
		case "uints":
			for range r.Array() {
				r.Uint()
			}
		default:
			r.Unknown()
		}
	}
}

func TestTheReaderRefusesWhatIsNotOfTheTypeAskedFor(t *testing.T) {
	legal := `{"t\u0065xt":"","bool":false,"int":-9223372036854775808,"uints":[0,18446744073709551615]}`
	if err := canon.Read([]byte(legal), readTypes); err != nil {
		t.Error(err)
	}
	for _, c := range []struct{ src, pointer, cause string }{
		{`[]`, "", "expected an object, not an array"},
		{`{}`, "/text", "text is required"},
		{`{"Text":""}`, "/Text", "unknown field"},
		{`{"text":"","t\u0065xt":""}`, "/text", "duplicate key"},
		{`{"text":null}`, "/text", "expected a string, not null"},
		{`{"bool":"true"}`, "/bool", "expected true or false, not a string"},
		{`{"int":1.0}`, "/int", "not the float 1.0"},
		{`{"int":-0}`, "/int", "not the float -0"},
		{`{"int":9223372036854775808}`, "/int", "out of range"},
		{`{"uints":{}}`, "/uints", "expected an array, not an object"},
		{`{"uints":[1,-1]}`, "/uints/1", "negative or too large"},
		{`{[]:1}`, "", "invalid JSON at byte 1"},
	} {
		t.Run(c.cause, func(t *testing.T) { wantRefusal(t, canon.Read([]byte(c.src), readTypes), c.pointer, c.cause) })
	}
}
