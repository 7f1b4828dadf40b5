package rowfile_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/scripts/errand/internal/rowfile"
	"github.com/errand/errand/shared/process"
)

const clean = "id,n,ts\nZoë,60,1\nb,-5,2\n"

func replaced(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func TestAFileAsPeopleSaveItGivesTheSameRows(t *testing.T) {
	want := mustPlan(t, counts, clean)
	if got := batchesOf(t, want); got != `{"id":"Zoë","n":60,"ts":1} {"id":"b","n":-5,"ts":2}` {
		t.Fatalf("got %s", got)
	}
	for text, note := range map[string]string{
		"\ufeff" + clean:                          "",
		replaced("\n", "\r\n"):                    "",
		replaced("\n", "\r"):                      "",
		replaced("\n", "\n \n,,\n\n"):             "",
		replaced(",", ";"):                        "",
		replaced(",", "\t"):                       "",
		replaced(",", " | "):                      "",
		replaced("\n", ",\n"):                     "",
		replaced("id,n,ts", "ID , N,Ts"):          "",
		"ts,n,id\n\"1\", \" 60\",\"Zoë\"\n2,-5,b": "",
		"sep=;\n" + replaced(",", ";"):            "line 1 is above the header",
		"The 5\" report, \"final\"\n\n" + clean:   "line 1 is above the header",
		"id,x,n,ts\nZoë,\"a\nb\",60,1\nb,,-5,2\n": `column 2, "x", is not in the input schema`,
		",id,n,ts\n0,Zoë,60,1\n1,b,-5,2\n":        `column 1, "", is not in the input schema`,
		`{"ts":1,"n":60,"id":"Zo\u00eb"}` + "\r\n\n" + `{"id":"b","n":-5,"ts":"1970-01-01T00:00:00.000002Z"}`: "",
	} {
		plan := mustPlan(t, counts, text)
		if plan.Digest != want.Digest || plan.Notes.Count != min(len(note), 1) || !strings.Contains(fmt.Sprint(plan.Notes), note) {
			t.Errorf("%q gave %s with %v", text, batchesOf(t, plan), plan.Notes)
		}
	}
}

// refusal returns all that is wrong with a file.
func refusal(t *testing.T, options rowfile.Options, text string) string {
	t.Helper()
	plan, err := planOf(t, options, strings.NewReader(text))
	return fmt.Sprint(err, plan.Bad.Examples)
}

func TestAFileThatCannotBeReadSafelyIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		replaced("id,n,ts\n", ""):                        `no header row names the columns ["id" "n" "ts"]`,
		"Report\n" + replaced(",n,", ",m,"):              `the columns ["n"]; line 2 has ["id" "m" "ts"]`,
		replaced("ts", "ts,N"):                           `names the column "n" twice`,
		replaced("60", "1,060"):                          "line 2: the header on line 1 has 3 cells, and this row has 4",
		replaced("b,", "\"b,"):                           `line 3: extraneous or missing "`,
		replaced("b,", ","):                              `line 3: column "id": "" is empty`,
		replaced("ë", "\xeb"):                            "line 2: column \"id\": \"Zo\\xeb\" is not UTF-8",
		clean + "Total,55,\n":                            `line 4: column "ts": "" is empty`,
		"[\n{}\n]":                                       "line 1 starts a JSON array",
		`{"id":"a","n":1,"ts":1,"x":1}`:                  `line 1: the input schema has no column "x"`,
		replaced("b,", strings.Repeat("b", 2<<20-9)+","): "line 3: the row takes",
	} {
		if got := refusal(t, counts, text); !strings.Contains(got, want) {
			t.Errorf("%.80q: got %s, want %s", text, got, want)
		}
	}
}

func TestAMisspeltNullableColumnIsNotTakenForAMissingOne(t *testing.T) {
	options := optionsFor(process.Column{Name: "note", Nullable: true, DataType: process.DataType{Type: process.TypeUTF8}})
	if got := refusal(t, options, "id,notes,ts\na,b,1"); !strings.Contains(got, `unknown column "notes" and lacks ["note"]`) {
		t.Errorf("got %s", got)
	}
	if got := batchesOf(t, mustPlan(t, options, "id,ts\na,1")); got != `{"id":"a","note":null,"ts":1}` {
		t.Errorf("got %s", got)
	}
}

func TestACellThatMayMeanSomethingElseIsNotedOnce(t *testing.T) {
	for _, c := range []struct {
		dataType         process.Type
		row, value, note string
	}{
		{process.TypeUTF8, `"a","","1"`, `"v":null`, "every cell is quoted"},
		{process.TypeTimestamp, "a,46024,1", `"v":46024`, "puts them in 1970"},
	} {
		options := optionsFor(process.Column{Name: "v", Nullable: true, DataType: process.DataType{Type: c.dataType}})
		plan := mustPlan(t, options, "id,v,ts\n"+c.row+"\n"+c.row)
		if !strings.Contains(batchesOf(t, plan), c.value) || plan.Notes.Count != 1 || !strings.Contains(plan.Notes.Examples[0], c.note) {
			t.Errorf("%s gave %s with %v", c.row, batchesOf(t, plan), plan.Notes)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(rune(e)), len(p))), nil
}

func TestAnEndlessRowIsRefused(t *testing.T) {
	for _, start := range []string{clean + `"`, `{"id":"`} {
		if _, err := planOf(t, counts, io.MultiReader(strings.NewReader(start), endless('x'))); !errors.Is(err, input.ErrTooLong) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestAKeyThatLooksLikeAnotherIsKeptAndPointedOutOnce(t *testing.T) {
	const alike = `line 4: the key {"id":"%s"} looks like the one on line 2`
	for key, want := range map[string]string{
		"ZOË": alike, "Zoë.": alike, "Zoë .": alike, "Ｚｏë": alike, "Zoe\u0308": alike, "Noe\u0308l": `%s"} is not in Unicode's composed form`,
	} {
		plan := mustPlan(t, counts, clean+strings.Repeat(`"`+key+`",1,3`+"\n", 2))
		if !strings.Contains(batchesOf(t, plan), key) || plan.Notes.Count != 1 ||
			!strings.Contains(plan.Notes.Examples[0], fmt.Sprintf(want, key)) {
			t.Errorf("%s gave %s with %v", key, batchesOf(t, plan), plan.Notes)
		}
	}
}

func TestACellIsReadExactlyOrRefused(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	money := process.Column{Name: "v", DataType: process.DataType{Type: process.TypeDecimal, Precision: 20, Scale: 3}}
	note := process.Column{Name: "v", Nullable: true, DataType: process.DataType{Type: process.TypeUTF8}}
	integer, float, moment := column("v", process.TypeInt64), column("v", process.TypeFloat64), column("v", process.TypeTimestamp)
	for _, c := range []struct {
		column    process.Column
		format    rowfile.Format
		separator string
		// read maps a cell to its JSON, and refused maps one to the cause.
		read, refused map[string]string
	}{
		{integer, rowfile.Format{}, ";",
			map[string]string{"+007": "7", "0": "0", "-0": "0", "12.0": "12", "6E+01": "60", "9223372036854775807": "9223372036854775807"},
			map[string]string{
				"2.000": "could be thousands", "2,000": "has a comma", "2 000": "plain number", "(5)": "plain number", "5-": "plain number",
				"-": "plain number", "1.5": "not an integer", "1.76761E+15": "lost its last digits", "9223372036854775808": "range", "": "is empty",
			}},
		{integer, rowfile.Format{DecimalMark: rowfile.Point}, ";", map[string]string{"2.000": "2"}, map[string]string{"2,000": "plain number"}},
		{float, rowfile.Format{}, ",", map[string]string{"1.234": "1.234", ".5": "0.5", "-0": "-0.0", "1E+20": "1e+20"},
			map[string]string{"NaN": "plain number", "0x10": "plain number", "1e999": "range"}},
		{float, rowfile.Format{}, ";", map[string]string{"0.234": "0.234"}, map[string]string{"1.234": "could be thousands", "1,5": "comma"}},
		{money, rowfile.Format{DecimalMark: rowfile.Comma}, ";",
			map[string]string{"1,234": `"1.234"`, "12345678901234567,89": `"12345678901234567.890"`, "15e-3": `"0.015"`},
			map[string]string{"1.234,5": "has a point", "0,0001": "rounded"}},
		{column("v", process.TypeBoolean), rowfile.Format{}, ",", map[string]string{"TRUE": "true", "no": "false"},
			map[string]string{"2": "true or false"}},
		{column("v", process.TypeBinary), rowfile.Format{}, ",", map[string]string{"AP8=": `"AP8="`}, map[string]string{"AP8": "base64"}},
		{column("v", process.TypeUTF8), rowfile.Format{}, "\t", map[string]string{"": `""`, "007": `"007"`}, nil},
		{note, rowfile.Format{}, ",", map[string]string{"": "null", `""`: `""`, " a ": `"a"`, "\" a\n\n\"\"\"": `" a\n\n\""`}, nil},
		{moment, rowfile.Format{}, ";",
			map[string]string{
				"-5": "-5", "1970-01-01 01:00:01,5+0100": "1500000", "1970-01-01t00:01z": "60000000",
				"1970-01-01 00:00:00-01": "3600000000", "1970-01-01 00:00:01 UTC": "1000000",
			},
			map[string]string{
				"1970-01-01 00:00:00": "no time zone", "01/02/2026 09:30": "year first", "2026-02-30 00:00Z": "not a real",
				"1970-01-01 00:00:00.0000001Z": "finer", "1.76761E+15": "neither", "1970-01-01 00:00.5Z": "neither",
			}},
		{moment, rowfile.Format{Zone: paris}, ",",
			map[string]string{"1970-01-02": "82800000000", "2026-03-29 03:00": "1774746000000000", "1970-01-01 00:00Z": "0"},
			map[string]string{"2026-03-29 02:30": "never happens", "2026-10-25 02:30": "happens twice"}},
	} {
		options := optionsFor(c.column)
		options.Format = c.format
		file := func(cell string) string { return strings.Join([]string{"id", "v", "ts\na", cell, "1"}, c.separator) }
		for cell, want := range c.read {
			if got := batchesOf(t, mustPlan(t, options, file(cell))); got != `{"id":"a","v":`+want+`,"ts":1}` {
				t.Errorf("%q gave %s, want %s", cell, got, want)
			}
		}
		for cell, want := range c.refused {
			if got := refusal(t, options, file(cell)); !strings.Contains(got, `line 2: column "v"`) || !strings.Contains(got, want) {
				t.Errorf("%q gave %s, want %q", cell, got, want)
			}
		}
	}
}
