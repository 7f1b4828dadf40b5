// Package field holds the rules for the fields that requests share. Package task
// imports it, so each rule is written once for submissions and for every other
// request. canon.Explain splits its errors into a JSON pointer and a detail.
package field

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameBytes           = 128
	maxCorrelationKeyBytes = 512
	maxIdempotencyKeyBytes = 255
)

// Name checks a tenant, a namespace or a queue. The error calls it by noun.
func Name(noun, s string) error {
	if err := text(noun, s, 1, maxNameBytes); err != nil {
		return err
	}
	if c, found := find(s, isNoncharacter); found {
		return fmt.Errorf("%s must not hold the noncharacter %U", noun, c)
	}
	return nil
}

// CorrelationKey checks a correlation key; nil is absent.
func CorrelationKey(key *string) error {
	if key == nil {
		return nil
	}
	return text("correlation_key", *key, 0, maxCorrelationKeyBytes)
}

// IdempotencyKey checks an idempotency key.
func IdempotencyKey(key string) error {
	const noun = "an idempotency key"
	if err := text(noun, key, 1, maxIdempotencyKeyBytes); err != nil {
		return err
	}
	if c, found := find(key, func(c rune) bool { return c > unicode.MaxASCII }); found {
		return fmt.Errorf("%s must be printable ASCII, which %#U is not", noun, c)
	}
	return nil
}

// ProgramPart checks the id or the version of a program.
func ProgramPart(noun, s string) error {
	if err := text(noun, s, 1, maxNameBytes); err != nil {
		return err
	}
	if c, found := find(s, func(c rune) bool { return !isProgramCharacter(c) }); found {
		return fmt.Errorf("%s may hold only a-z, 0-9, '.', '_' and '-', not %q", noun, c)
	}
	if s == "." || s == ".." {
		return fmt.Errorf("%s must not be %q", noun, s)
	}
	return nil
}

func text(noun, s string, minBytes, maxBytes int) error {
	switch {
	case len(s) < minBytes:
		return errors.New(noun + " must not be empty")
	case len(s) > maxBytes:
		return fmt.Errorf("%s is %d bytes long, over the limit of %d", noun, len(s), maxBytes)
	case !utf8.ValidString(s):
		return errors.New(noun + " is not valid UTF-8")
	}
	if c, found := find(s, unicode.IsControl); found {
		return fmt.Errorf("%s must not hold the control character %U", noun, c)
	}
	return nil
}

func find(s string, matches func(rune) bool) (rune, bool) {
	at := strings.IndexFunc(s, matches)
	if at < 0 {
		return 0, false
	}
	c, _ := utf8.DecodeRuneInString(s[at:])
	return c, true
}

func isNoncharacter(c rune) bool {
	return c > unicode.MaxLatin1 && unicode.Is(unicode.Noncharacter_Code_Point, c)
}

func isProgramCharacter(c rune) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
}
