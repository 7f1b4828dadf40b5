package row_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func plain(t process.Type) process.DataType { return process.DataType{Type: t} }

func decimal(precision, scale int) process.DataType {
	return process.DataType{Type: process.TypeDecimal, Precision: precision, Scale: scale}
}

// compile gives a codec whose input and output are the columns, then "ts".
func compile(keys []string, columns ...process.Column) *row.Codec {
	columns = append(columns, process.Column{Name: "ts", DataType: plain(process.TypeTimestamp)})
	return row.Compile(&process.ProcessFunctionDescriptor{
		InputSchema: columns, OutputSchema: columns, KeyColumns: keys, EventTimeColumn: "ts", OutputEventTimeColumn: "ts",
	})
}

var accounts = compile([]string{"account"},
	process.Column{Name: "account", DataType: plain(process.TypeUTF8)},
	process.Column{Name: "a/mount", Nullable: true, DataType: plain(process.TypeInt64)},
)

func wantRefusal(t *testing.T, input string, err error, pointer, detail string) {
	t.Helper()
	problem, ok := errors.AsType[*task.Problem](err)
	if !ok || problem.Code != task.ErrInvalidInput || problem.Pointer != pointer || !strings.Contains(problem.Detail, detail) {
		t.Errorf("%s: got %v, want invalid_input at %q with %q", input, err, pointer, detail)
	}
}

func TestEachTypeAdmitsItsValuesAndNoOthers(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		dataType process.DataType
		// admitted maps a value to its canonical spelling, where that differs; refused maps one to the cause.
		admitted, refused map[string]string
	}{
		{plain(process.TypeBoolean), map[string]string{"true": "", "false": ""},
			map[string]string{"1": "true or false", `"true"`: "true or false", "null": "not nullable"}},
		{plain(process.TypeInt8), map[string]string{"-128": "", "127": "", "-0": "0"},
			map[string]string{"-129": "range of int8", "128": "range of int8"}},
		{plain(process.TypeInt16), map[string]string{"-32768": "", "32767": ""},
			map[string]string{"-32769": "range of int16", "32768": "range of int16"}},
		{plain(process.TypeInt32), map[string]string{"-2147483648": "", "2147483647": ""},
			map[string]string{"-2147483649": "range of int32", "2147483648": "range of int32"}},
		{plain(process.TypeInt64), map[string]string{"-9223372036854775808": "", "9223372036854775807": ""},
			map[string]string{
				"-9223372036854775809": "range of int64", "9223372036854775808": "range of int64",
				"1.0": "not an integer", "1e3": "not an integer", `"1"`: "not an integer", "[1]": "an array is not an integer",
			}},
		{plain(process.TypeFloat32), map[string]string{"0.1": "", "16777217": "16777216.0", "3.4028235e38": "3.4028235e+38"},
			map[string]string{"3.4028236e38": "range of float32", `"NaN"`: "not a number"}},
		{plain(process.TypeFloat64), map[string]string{"1": "1.0", "-0": "-0.0", "1.7976931348623157e+308": "", "5e-324": ""},
			map[string]string{"1.8e308": "range of float64", "true": "not a number"}},
		{plain(process.TypeUTF8), map[string]string{`""`: "", `"é\u0000"`: "", `"\u00e9\/\u000A"`: `"é/\n"`},
			map[string]string{"1": "not a string", "{}": "an object is not", `"\ud800"`: "surrogate", "\"\xff\"": "UTF-8"}},
		{plain(process.TypeBinary), map[string]string{`""`: "", `"AP8="`: "", `"\/w=="`: `"/w=="`},
			map[string]string{`"AP8"`: "base64", `"_w=="`: "base64", `"AP9="`: "base64", "[0]": "base64"}},
		{decimal(5, 2), map[string]string{`"999.99"`: "", `"-999.99"`: "", `"007"`: `"7.00"`, `"0.010"`: `"0.01"`, `"-0"`: `"0.00"`},
			map[string]string{
				`"1000"`: "too large", `"-1000.00"`: "too large", `"0.001"`: "rounded", "1.5": "not a string",
				`""`: "not a decimal", `"1."`: "not a decimal", `".5"`: "not a decimal", `"1e2"`: "not a decimal", `"1,5"`: "not a decimal",
			}},
		{decimal(38, 0), map[string]string{`"` + nines + `"`: "", `"0.0"`: `"0"`}, map[string]string{`"1` + nines + `"`: "too large"}},
		{decimal(38, 38), map[string]string{`"0.` + nines + `"`: ""}, map[string]string{`"1"`: "too large"}},
		{decimal(2, -2), map[string]string{`"9900"`: "", `"0"`: ""}, map[string]string{`"10000"`: "too large", `"150"`: "rounded"}},
		{plain(process.TypeTimestamp),
			map[string]string{
				"-9223372036854775808": "", "9223372036854775807": "", `"1970-01-01T01:00:01.000002000+01:00"`: "1000002",
				`"1969-12-31t23:59:59.999999z"`: "-1", `"9999-12-31 23:59:59Z"`: "253402300799000000",
			},
			map[string]string{
				"9223372036854775808": "range", "1.5": "not an integer", `"1970-01-01T00:00:00.0000001Z"`: "finer than",
				`"1970-01-01T00:00:00"`: "RFC 3339", `"2026-02-30T00:00:00Z"`: "RFC 3339", `"5"`: "RFC 3339", "true": "RFC 3339",
			}},
	} {
		codec := compile([]string{"ts"}, process.Column{Name: "v", DataType: c.dataType})
		rowOf := func(value string) []byte { return []byte(`{"v":` + value + `,"ts":7}`) }
		for value, canonical := range c.admitted {
			want := rowOf(cmp.Or(canonical, value))
			if got, err := codec.Input(rowOf(value)); err != nil || !bytes.Equal(got.JSON, want) {
				t.Errorf("%v input %s: got %s, %v", c.dataType, value, got.JSON, err)
			}
			if got, at, err := codec.AppendOutput([]byte(">"), rowOf(value)); err != nil || string(got) != ">"+string(want) || at != 7 {
				t.Errorf("%v output %s: got %s at %d, %v", c.dataType, value, got, at, err)
			}
		}
		for value, cause := range c.refused {
			_, err := codec.Input(rowOf(value))
			wantRefusal(t, value, err, "/v", cause)
			_, _, err = codec.AppendOutput(nil, rowOf(value))
			wantRefusal(t, value, err, "/v", cause)
		}
	}
}

func TestARowIsPutInSchemaOrderWithItsNulls(t *testing.T) {
	src := []byte(" {\n\"ts\" : \"1970-01-01T00:00:01Z\", \"\\u0061ccount\": \"a\" }\r\n")
	got, err := accounts.Input(src)
	clear(src)
	if err != nil || string(got.JSON) != `{"account":"a","a/mount":null,"ts":1000000}` || got.TimeUS != 1_000_000 {
		t.Errorf("got %s at %d, %v", got.JSON, got.TimeUS, err)
	}
}

func TestARowMustMatchItsSchemaExactly(t *testing.T) {
	for _, c := range []struct{ row, pointer, detail string }{
		{`{"account":"a"}`, "/ts", "missing"},
		{`{"Account":"a","ts":1}`, "/Account", `has no column "Account"`},
		{`{"account":"a","a/mount":null,"a\/mount":1,"ts":1}`, "/a~1mount", "twice"},
		{`{"account":"a","ts":1}{}`, "", "more follows"},
		{`{"account":"a","ts":1`, "", "not valid JSON"},
		{`{"account":"a","ts":1,}`, "", "not valid JSON"},
		{`["a",1]`, "", "JSON object"},
		{`null`, "", "JSON object"},
		{``, "", "empty"},
		{`{"ts":"` + strings.Repeat("x", 5000) + `"}`, "/ts", `xx…" is neither`},
	} {
		_, err := accounts.Input([]byte(c.row))
		wantRefusal(t, c.row, err, c.pointer, c.detail)
	}
}

// Each list is in ascending order.
var orderedValues = []struct {
	dataType process.DataType
	values   []string
}{
	{plain(process.TypeBoolean), []string{"false", "true"}},
	{plain(process.TypeInt8), []string{"-128", "-1", "0", "127"}},
	{plain(process.TypeInt64), []string{"-9223372036854775808", "-256", "-1", "0", "1", "256", "9223372036854775807"}},
	{plain(process.TypeTimestamp), []string{"-1", "0", "10"}},
	{plain(process.TypeUTF8), []string{`""`, `"\u0000"`, `"\u0000\u0000"`, `"\u0000\u0001"`, `"\u0001"`, `"a"`, `"a\u0000"`, `"ab"`, `"é"`}},
	{plain(process.TypeBinary), []string{`""`, `"AA=="`, `"AAE="`, `"AP8="`, `"AP8B"`, `"AQ=="`, `"/w=="`, `"/wA="`}},
	{decimal(4, 2), []string{`"-99.99"`, `"-10.00"`, `"-9.99"`, `"-0.01"`, `"0.00"`, `"0.01"`, `"9.99"`, `"10.00"`}},
}

func TestKeysSortAsTheirValuesDoAndComeBackAsJSON(t *testing.T) {
	for _, first := range orderedValues {
		for _, second := range orderedValues {
			// The key's order is not the schema's.
			codec := compile([]string{"b", "a"},
				process.Column{Name: "a", DataType: second.dataType}, process.Column{Name: "b", DataType: first.dataType})
			previous := ""
			for _, b := range first.values {
				for _, a := range second.values {
					object := fmt.Sprintf(`{"b":%s,"a":%s}`, b, a)
					key := checkKey(t, codec, object)
					if key <= previous {
						t.Fatalf("%s has the key %x, which is not after %x", object, key, previous)
					}
					previous = key
				}
			}
		}
	}
}

func checkKey(t *testing.T, codec *row.Codec, object string) string {
	t.Helper()
	checked, err := codec.Input([]byte(`{"ts":0,` + object[1:]))
	if err != nil {
		t.Fatal(err)
	}
	if parsed, err := codec.ParseKey([]byte(object)); err != nil || parsed != checked.Key {
		t.Fatalf("%s: parsed as %x, %v; its row gave %x", object, parsed, err, checked.Key)
	}
	if back, err := codec.AppendKeyJSON(nil, checked.Key); err != nil || string(back) != object {
		t.Fatalf("%s came back as %s, %v", object, back, err)
	}
	for _, damaged := range []string{checked.Key[:len(checked.Key)-1], checked.Key + "x"} {
		if back, err := codec.AppendKeyJSON(nil, damaged); err == nil {
			t.Fatalf("%s: the damaged key %x gave %s", object, damaged, back)
		}
	}
	return checked.Key
}

func TestRandomBinaryKeysSortAsTuples(t *testing.T) {
	binary := plain(process.TypeBinary)
	codec := compile([]string{"a", "b"}, process.Column{Name: "a", DataType: binary}, process.Column{Name: "b", DataType: binary})
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() (tuple [][]byte, key string) {
		for range 2 {
			part := make([]byte, random.IntN(4))
			for i := range part {
				part[i] = []byte{0, 1, 0xff}[random.IntN(3)]
			}
			tuple = append(tuple, part)
		}
		object, _ := json.Marshal(map[string][]byte{"a": tuple[0], "b": tuple[1]})
		return tuple, checkKey(t, codec, string(object))
	}
	for range 2000 {
		x, xKey := draw()
		y, yKey := draw()
		if slices.CompareFunc(x, y, bytes.Compare) != strings.Compare(xKey, yKey) {
			t.Fatalf("%x and %x have the keys %x and %x", x, y, xKey, yKey)
		}
	}
}

func TestTheStoredKeyEncodingIsPinned(t *testing.T) {
	codec := compile([]string{"flag", "text", "price", "ts"},
		process.Column{Name: "flag", DataType: plain(process.TypeBoolean)},
		process.Column{Name: "text", DataType: plain(process.TypeUTF8)},
		process.Column{Name: "price", DataType: decimal(4, 2)},
	)
	key, err := codec.ParseKey([]byte(`{"flag":true,"text":"a\u0000","price":"-1.5","ts":258}`))
	if want := "\x01" + "a\x00\xff\x00\x01" + "N9849" + "\x80\x00\x00\x00\x00\x00\x01\x02"; key != want || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
}

func TestAKeyObjectHasExactlyTheKeyColumns(t *testing.T) {
	_, err := accounts.ParseKey([]byte(`{"account":"a","ts":1}`))
	wantRefusal(t, "extra", err, "/ts", `the key has no column "ts"`)
	_, err = accounts.ParseKey([]byte(`{}`))
	wantRefusal(t, "none", err, "/account", "missing")
}

func FuzzInput(f *testing.F) {
	f.Add([]byte(`{"ts":"2026-01-01T00:00:00Z","account":"a\u0000","a/mount":-0}`))
	f.Fuzz(func(t *testing.T, src []byte) {
		first, err := accounts.Input(src)
		if err != nil {
			return
		}
		second, err := accounts.Input(first.JSON)
		if err != nil || !json.Valid(src) || fmt.Sprint(first) != fmt.Sprint(second) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}

var benchmarkRow = []byte(`{"account":"account-12345","a/mount":1250,"ts":1767225600000000}`)

func BenchmarkInput(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := accounts.Input(benchmarkRow); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendOutput(b *testing.B) {
	b.ReportAllocs()
	var out []byte
	for b.Loop() {
		var err error
		if out, _, err = accounts.AppendOutput(out[:0], benchmarkRow); err != nil {
			b.Fatal(err)
		}
	}
}
