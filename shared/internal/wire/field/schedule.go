package field

import (
	"fmt"
	"unicode"
)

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
