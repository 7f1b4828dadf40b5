package cron

import (
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestTheNextTimes(t *testing.T) {
	for _, c := range []struct{ name, expression, zone, after, want string }{
		{"a skipped time runs when the clocks jump", "30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z",
			"2027-03-27T02:30:00+01:00 2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
		{"a repeated time runs once", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z",
			"2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"also from inside the repeated hour", "30 2 * * *", "Europe/Berlin", "2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00"},
		{"a wildcard follows elapsed time", "30 * * * *", "Europe/Berlin", "2027-10-31T02:00:00+02:00",
			"2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00 2027-10-31T03:30:00+01:00"},
		{"clocks go forward by 30 minutes", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z",
			"2027-10-03T02:30:00+11:00 2027-10-04T02:15:00+11:00"},
		{"clocks go back by 30 minutes", "45 1 * * *", "Australia/Lord_Howe", "2027-04-03T00:00:00Z",
			"2027-04-04T01:45:00+11:00 2027-04-05T01:45:00+10:30"},
		{"midnight is skipped", "@daily", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-05T01:00:00-03:00 2027-09-06T00:00:00-03:00"},
		{"the hour before midnight is repeated", "30 23 * * *", "America/Santiago", "2027-04-03T12:00:00Z",
			"2027-04-03T23:30:00-03:00 2027-04-04T23:30:00-04:00"},
		{"midnight is repeated", "0 0 * * *", "America/Havana", "2027-11-06T12:00:00Z", "2027-11-07T00:00:00-04:00 2027-11-08T00:00:00-05:00"},
		{"either the date or the weekday matches", "0 0 13 * FRI", "", "2027-01-01T00:00:00Z",
			"2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		{"both must match if one starts with a star", "0 0 */2 * FRI", "", "2027-01-01T00:00:00Z", "2027-01-15T00:00:00Z"},
		{"the last day", "0 0 L * *", "", "2028-02-01T00:00:00Z", "2028-02-29T00:00:00Z 2028-03-31T00:00:00Z"},
		{"the last and the second Sunday", "0 0 * * 7L,SUN#2", "", "2027-01-01T00:00:00Z", "2027-01-10T00:00:00Z 2027-01-31T00:00:00Z"},
		{"a range that ends on Sunday", "0 0 * * SAT-SUN", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z"},
		{"a step from a value", "50/5 0 * * *", "", "2027-01-01T00:00:00Z", "2027-01-01T00:50:00Z 2027-01-01T00:55:00Z 2027-01-02T00:50:00Z"},
		{"a day that is 40 years off", "0 0 * FEB SUN#5", "", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00Z"},
		{"the last day of a leap year", "0 */12 * * *", "Europe/Berlin", "2040-12-31T01:00:00Z",
			"2040-12-31T12:00:00+01:00 2041-01-01T00:00:00+01:00"},
	} {
		timetable, err := Parse(c.expression, c.zone)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		tick := at(t, c.after)
		for want := range strings.FieldsSeq(c.want) {
			if tick = timetable.Next(tick); tick.Format(time.RFC3339) != want {
				t.Errorf("%s: got %s, want %s", c.name, tick.Format(time.RFC3339), want)
			}
		}
	}
}

func TestAnExpressionIsAcceptedAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		" 30\t2  * *\u00a0mon-Fri\r\n": "30 2 * * MON-FRI",
		"0 9 ? jan, July monday - wed": "0 9 * JAN,JULY MONDAY-WED",
		"@Daily":                       "@daily",
		"0 0 l * ?":                    "0 0 L * *",
	} {
		if got, err := Parse(typed, "europe/BERLIN"); err != nil || got.Expression != want || got.Zone != "Europe/Berlin" {
			t.Errorf("%q gave %+v, %v", typed, got, err)
		}
	}
}

func TestARefusalNamesTheCauseAndWhatWasProbablyMeant(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 31 2 *":              "never fires",
		"* 2 25-31 3 */7":         "never fires in Europe/Berlin",
		"0 30 2 * * ?":            `no field for seconds or for the year. Did you mean "30 2 * * ?"`,
		"0 30 2 ? * 2 2027":       `1 is Monday here, where some schedulers make it Sunday. Did you mean "30 2 ? * 2"`,
		"0 12 * * ? *":            `no field for the year or for a command. Did you mean "0 12 * * ?"`,
		"0 2 * * * backup":        `Did you mean "0 2 * * *"`,
		"*/10 * * * * *":          "give every_ms",
		"CRON_TZ=UTC 0 2 * * *":   "as time_zone",
		"0 2 * *":                 "not 4",
		"@every 5m":               "give every_ms",
		"*/90 * * * *":            "the step must be from 1 to 60",
		"*/0 * * * *":             "the step must be from 1 to 60",
		"0 24 * * *":              `the hour must be from 0 to 23, not "24"`,
		"0 22-2 * * *":            "Did you mean 22-23,0-2?",
		"0 22-2/2 * * *":          "Write its values as a list",
		"0 0 * * MON-FRIL":        "not a range",
		"0 0 * * 1-5#1":           "not a range",
		"0 0 * * MO":              "or a name such as MON",
		"0 0 * * L":               "as in FRIL",
		"0 0 * * FRI#6":           "from 1 to 5",
		"0 0 15W * *":             "nearest weekday",
		"1,,2 * * * *":            `not ""`,
		strings.Repeat("1,", 300): "over the limit of 512",
	} {
		wantRefusal(t, expression, "Europe/Berlin", "/cron", want)
	}
	for zone, want := range map[string]string{
		"Mars/Olympus": "such as Europe/Berlin", "Local": "not an IANA time zone", "../etc/passwd": "not an IANA time zone",
		"Berlin": `"Europe/Berlin"?`, "Europe/Berln": `"Europe/Berlin"?`, "America/New York": `"America/New_York"?`,
		"PST": `"America/Los_Angeles"?`, "UTC+02:00": `"Etc/GMT-2"?`,
	} {
		wantRefusal(t, "@daily", zone, "/time_zone", want)
	}
}

func wantRefusal(t *testing.T, expression, zone, wantPointer, wantDetail string) {
	t.Helper()
	_, err := Parse(expression, zone)
	if err == nil {
		t.Errorf("%q in %q was accepted", expression, zone)
	} else if pointer, detail := canon.Explain(err); pointer != wantPointer || !strings.Contains(detail, wantDetail) {
		t.Errorf("%q in %q: got %v, want %q", expression, zone, err, wantDetail)
	}
}

func TestEveryListedZoneLoads(t *testing.T) {
	for name := range strings.FieldsSeq(zoneNames) {
		if location, err := loadZone(name); err != nil || location.String() != name {
			t.Errorf("%s: got %v, %v", name, location, err)
		}
	}
}

func TestBetweenCountsAllTicksAndReturnsTheLastFew(t *testing.T) {
	minutely, _ := Parse("* * * * *", "")
	for name, timetable := range map[string]*Timetable{"cron": minutely, "interval": Every(60_000)} {
		start := at(t, "2027-01-01T00:00:00Z")
		for _, after := range []time.Time{start, start.Add(59 * time.Second)} {
			end := start.Add(10_000 * time.Minute)
			if count, last := timetable.Between(after, end, 3); count != 10_000 || len(last) != 3 || !last[2].Equal(end) {
				t.Errorf("%s: got %d and %v", name, count, last)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"30 2 * * MON-FRI", "*/5 1-23/2 L,1 jan ?", "0 0 * * 5L,1#5", "@weekly", "0 0 12 * * ? 2030", "0 0 31 2 *"} {
		f.Add(seed, "Australia/Lord_Howe", uint32(1_806_000_000))
	}
	f.Fuzz(func(t *testing.T, expression, zone string, seconds uint32) {
		timetable, err := Parse(expression, zone)
		if err != nil {
			return
		}
		again, err := Parse(timetable.Expression, timetable.Zone)
		if err != nil || again.calendar != timetable.calendar || again.Expression != timetable.Expression {
			t.Fatalf("%q has the standard spelling %q, which gives %+v, %v", expression, timetable.Expression, again, err)
		}
		after := time.Unix(int64(seconds), 0)
		if tick := timetable.Next(after); !tick.After(after) || !timetable.Next(tick.Add(-time.Second)).Equal(tick) {
			t.Fatalf("%q in %q after %v gives %v", expression, zone, after, tick)
		}
	})
}
