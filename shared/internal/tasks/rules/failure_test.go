package rules

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestErrorsThatDifferOnlyInIDsAndNumbersHaveOnePattern(t *testing.T) {
	for pattern, messages := range map[string][]string{
		"order <n> not found":            {"order 7 not found", " order 1042 not found\r\n", "order -3 not found\nat main.go:12"},
		"<id> is gone":                   {"3f2a9c1e-0b7d-4e11-9a55-0c1d2e3f4a5b is gone", "00000000-0000-0000-0000-00000000ABCD is gone"},
		"dial tcp <n>: i/o timeout":      {"dial tcp 10.0.0.1:5432: i/o timeout", "dial tcp 172.16.254.3:80: i/o timeout"},
		"gave up after <n>":              {"gave up after 1.5s", "gave up after 250ms", "gave up after 1m30.5s"},
		"no customer cus_<id>":           {"no customer cus_9aB3xQz", "no customer cus_NffrFeUfNV2Hib"},
		"no commit <n>":                  {"no commit deadbeef", "no commit 12345678", "no commit 0x1f", "no commit a94a8fe5ccb19ba61c4c"},
		"cannot mail <id>":               {"cannot mail ann@example.com", "cannot mail b.o+b@mail.example.org"},
		"worker-<n> has <n> left":        {"worker-1 has 12.50 left", "worker-22 has 1,000 left"},
		"KeyError: 'größe' in row <n>":   {"Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'größe' in row 9\n"},
		"the card was declined, as ever": {"the card was declined, as ever"},
	} {
		for _, message := range messages {
			if got := Mask(message); got != pattern {
				t.Errorf("Mask(%q) = %q, want %q", message, got, pattern)
			}
		}
	}
}

func TestALongPatternIsCutBetweenCharacters(t *testing.T) {
	if got := Mask("x" + strings.Repeat("é", 1000)); len(got) != maxPatternBytes-1 || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}
