package field

import (
	"errors"
	"fmt"
	"unicode"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/cron"
)

const minEveryMS, maxEveryMS = 1000, 366 * 86_400_000

// Timetable checks the fields of a schedule that say when it ticks, and returns its times.
func Timetable(expression, zone string, everyMS int64) (*cron.Timetable, error) {
	switch {
	case expression == "" && everyMS == 0:
		return nil, canon.At("/cron", errors.New("a schedule needs cron or every_ms"))
	case everyMS == 0:
		return cron.Parse(expression, zone)
	case expression != "":
		return nil, canon.At("/every_ms", errors.New("a schedule takes cron or every_ms, not both"))
	case zone != "":
		return nil, canon.At("/time_zone", errors.New("every_ms counts from the Unix epoch, so it takes no time_zone; cron does"))
	}
	if err := Range("every_ms", everyMS, minEveryMS, maxEveryMS); err != nil {
		return nil, err
	}
	return cron.Every(everyMS), nil
}

// ScheduleName checks the name of a schedule, which is part of a URL's path.
func ScheduleName(s string) error {
	const noun = "a schedule's name"
	if err := text(noun, s, 1, maxNameBytes); err != nil {
		return err
	}
	if c, found := find(s, func(c rune) bool { return c > unicode.MaxASCII || !isProgramCharacter(unicode.ToLower(c)) }); found {
		return fmt.Errorf("%s may hold only A-Z, a-z, 0-9, '.', '_' and '-', not %q", noun, c)
	}
	if s == "." || s == ".." {
		return fmt.Errorf("%s must not be %q", noun, s)
	}
	return nil
}
