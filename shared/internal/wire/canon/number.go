package canon

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

const (
	// Floats from minPlain up to, but not including, maxPlain have no exponent.
	minPlain = 1e-5
	maxPlain = 1e16

	// safeIntegerBytes is the longest token that is sure to fit an int64.
	safeIntegerBytes = 18
	// exactDigits is how many decimal digits always survive a trip through a binary64.
	exactDigits = 15
)

// AppendFloat appends a finite f in canonical spelling: its shortest digits,
// plain with ".0" on whole values, or like 1e+16 and 1.5e-7.
func AppendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size == 0 || minPlain <= size && size < maxPlain {
		dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
		if f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" { // strconv pads an exponent to two digits
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}

// appendNumber appends a well-formed number token in canonical spelling.
func appendNumber(dst, token []byte) ([]byte, error) {
	if !isFloat(token) {
		if len(token) > safeIntegerBytes && !fitsInteger(token) {
			return dst, fmt.Errorf("the integer %.64s is outside the ranges of int64 and uint64; send it as a string", token)
		}
		return append(dst, token...), nil
	}
	if short, ok := shortDecimal(token); ok {
		return append(dst, short...), nil
	}
	f, err := strconv.ParseFloat(string(token), 64)
	if err != nil {
		return dst, fmt.Errorf("the number %.64s is too large for a 64-bit float", token)
	}
	return AppendFloat(dst, f), nil
}

func isFloat(token []byte) bool {
	for _, c := range token {
		if c == '.' || c == 'e' || c == 'E' {
			return true
		}
	}
	return string(token) == "-0"
}

func fitsInteger(token []byte) bool {
	var err error
	if token[0] == '-' {
		_, err = strconv.ParseInt(string(token), 10, 64)
	} else {
		_, err = strconv.ParseUint(string(token), 10, 64)
	}
	return err == nil
}

// shortDecimal spells a float like 12.50 without converting it. With so few
// digits, and no exponent in either spelling, its own digits are the shortest.
func shortDecimal(token []byte) ([]byte, bool) {
	digits := bytes.TrimPrefix(token, []byte("-"))
	if len(digits) > exactDigits+len(".") || string(digits) == "0" || bytes.HasPrefix(digits, []byte("0.00000")) {
		return nil, false
	}
	for _, c := range digits {
		if c == 'e' || c == 'E' {
			return nil, false
		}
	}
	end := len(token)
	for token[end-1] == '0' && token[end-2] != '.' {
		end--
	}
	return token[:end], true
}
