package row

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/process"
)

// decimal is a value times ten to the power of its column's scale.
type decimal struct {
	// negative is false for zero.
	negative bool
	// digits has no leading zeros, so it is empty for zero.
	digits string
}

func appendDecimal(dst []byte, value jsontext.Value, t process.DataType) ([]byte, error) {
	if value.Kind() != '"' {
		return nil, errors.New(`is not a string; a decimal is written like "12.50"`)
	}
	d, err := parseDecimal(string(unquote(value)), t)
	if err != nil {
		return nil, err
	}
	return d.appendJSON(dst, t.Scale), nil
}

// parseDecimal reads a decimal, and refuses one that would have to be rounded.
func parseDecimal(text string, t process.DataType) (decimal, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, pointed := strings.Cut(unsigned, ".")
	if !allDigits(whole) || pointed && !allDigits(fraction) {
		return decimal{}, errors.New(`is not a decimal such as "-12.50"`)
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return decimal{}, nil
	}
	significant := strings.TrimRight(digits, "0")
	zeros := len(digits) - len(significant) + t.Scale - len(fraction)
	if zeros < 0 {
		return decimal{}, fmt.Errorf("would have to be rounded to fit scale %d", t.Scale)
	}
	if len(significant)+zeros > t.Precision {
		return decimal{}, fmt.Errorf("is too large for precision %d at scale %d", t.Precision, t.Scale)
	}
	return decimal{negative, significant + strings.Repeat("0", zeros)}, nil
}

// appendJSON writes exactly scale digits after the point.
func (d decimal) appendJSON(dst []byte, scale int) []byte {
	dst = append(dst, '"')
	if d.negative {
		dst = append(dst, '-')
	}
	switch {
	case scale > 0:
		digits := padded(d.digits, scale+1)
		point := len(digits) - scale
		dst = append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	case d.digits == "":
		dst = append(dst, '0')
	default:
		dst = append(append(dst, d.digits...), strings.Repeat("0", -scale)...)
	}
	return append(dst, '"')
}

func padded(digits string, width int) string {
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
