package field_test

import (
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/field"
)

// wantVerdicts checks each text against the cause that it maps to; none means that it is legal.
func wantVerdicts(t *testing.T, check func(string) error, causes map[string]string) {
	t.Helper()
	for text, cause := range causes {
		if err := check(text); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%+q gave %v, want %q", text, err, cause)
		}
	}
}

func TestANameIsUpTo128BytesWithoutControlsOrNoncharacters(t *testing.T) {
	wantVerdicts(t, func(s string) error { return field.Name("queue", s) }, map[string]string{
		"":                            "queue must not be empty",
		"a/b #c":                      "",
		strings.Repeat("é", 64):       "",
		strings.Repeat("é", 64) + "a": "129 bytes",
		"\xff":                        "not valid UTF-8",
		"\x1f":                        "U+001F",
		"~\u00a0":                     "",
		"\x7f":                        "U+007F",
		"\u009f":                      "U+009F",
		"\ufdcf\ufdf0\ufffd":          "",
		"\ufdd0":                      "noncharacter U+FDD0",
		"\ufdef":                      "noncharacter U+FDEF",
		"\ufffe":                      "noncharacter U+FFFE",
		"\U0010fffd":                  "",
		"\U0010ffff":                  "noncharacter U+10FFFF",
	})
}

func TestACorrelationKeyIsUpTo512BytesWithoutControls(t *testing.T) {
	wantVerdicts(t, func(s string) error { return field.CorrelationKey(&s) }, map[string]string{
		"":                       "",
		"\uffff":                 "",
		strings.Repeat("k", 512): "",
		strings.Repeat("k", 513): "513 bytes",
		"a\nb":                   "U+000A",
	})
}

func TestAnIdempotencyKeyIsUpTo255PrintableASCIICharacters(t *testing.T) {
	wantVerdicts(t, field.IdempotencyKey, map[string]string{
		"":                       "must not be empty",
		"! ~":                    "",
		strings.Repeat("k", 255): "",
		strings.Repeat("k", 256): "256 bytes",
		"a\tb":                   "U+0009",
		"\x7f":                   "U+007F",
		"é":                      "printable ASCII",
	})
}

func TestAProgramPartIsUpTo128CharactersThatSuitAPath(t *testing.T) {
	wantVerdicts(t, func(s string) error { return field.ProgramPart("the id", s) }, map[string]string{
		"":                       "must not be empty",
		"az09._-":                "",
		"...":                    "",
		strings.Repeat("p", 128): "",
		strings.Repeat("p", 129): "129 bytes",
		".":                      `must not be "."`,
		"..":                     `must not be ".."`,
		"Echo":                   "not 'E'",
		"a/b":                    "not '/'",
	})
}
