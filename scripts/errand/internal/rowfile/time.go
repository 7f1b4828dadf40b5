package rowfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

var timeParts = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:[.,](\d+))? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$`)

// ParseTime reads a number of f.Unit since 1970, or an ISO 8601 time. A time without an offset is in
// f.Zone, and is refused if that is nil. The error is worded to follow the text, as in "is not a real date".
func (f Format) ParseTime(text string) (us int64, err error) {
	if plainNumber.MatchString(text) {
		return f.Unit.toMicroseconds(text)
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		if t, err = parseISO(strings.ToUpper(text), f.Zone); err != nil {
			return 0, err
		}
	}
	if t.Nanosecond()%int(time.Microsecond) != 0 {
		return 0, errors.New("is finer than a microsecond")
	}
	return t.UnixMicro(), nil
}

func parseISO(text string, zone *time.Location) (time.Time, error) {
	parts := timeParts.FindStringSubmatch(text)
	if parts == nil || parts[3] == "" && parts[4] != "" {
		return time.Time{}, errors.New("is neither a plain number since 1970 nor a time with the year first, such as 2026-01-31T09:30:00Z")
	}
	clock, offset := parts[2]+parts[3], strings.ReplaceAll(parts[5], ":", "")
	clock += "00:00:00"[len(clock):]
	if strings.Trim(offset, "ZUTC") == "" {
		offset = "+00"
	}
	offset += "+0000"[len(offset):]
	t, err := time.Parse("2006-01-02 15:04:05 -0700", parts[1]+" "+clock+"."+parts[4]+"0 "+offset)
	switch {
	case err != nil:
		return t, errors.New("is not a real date and time")
	case parts[5] != "":
		return t, nil
	case zone == nil:
		return t, errors.New("has no time zone; add Z or an offset, or give --time-zone")
	default:
		return inZone(t, zone)
	}
}

// inZone finds the one instant at which zone's clocks show what wall shows in UTC.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var instant time.Time
	found := false
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := candidate.In(zone).Zone(); actual != offset {
			continue
		}
		if found && !candidate.Equal(instant) {
			return instant, fmt.Errorf("happens twice in %s, as the clocks go back; add an offset", zone)
		}
		instant, found = candidate, true
	}
	if !found {
		return instant, fmt.Errorf("never happens in %s, as the clocks go forward; add an offset", zone)
	}
	return instant, nil
}

// FormatTime spells microseconds since 1970 in RFC 3339.
func FormatTime(us int64) string { return time.UnixMicro(us).UTC().Format(time.RFC3339Nano) }
