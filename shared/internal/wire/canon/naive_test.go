package canon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// naive is a second encoder, written from the documented rules for clarity. It
// shares no code with the real one: encoding/json finds the tokens.
func naive(src []byte) (string, error) {
	if !utf8.Valid(src) || !json.Valid(src) || hasLoneSurrogate(src) {
		return "", errors.New("not strict JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(src))
	decoder.UseNumber()
	return naiveValue(decoder, 0)
}

// escapes matches each escape of valid JSON, and captures a surrogate that is not half of a pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

func hasLoneSurrogate(src []byte) bool {
	return slices.ContainsFunc(escapes.FindAllSubmatch(src, -1), func(match [][]byte) bool { return match[1] != nil })
}

func naiveValue(decoder *json.Decoder, depth int) (string, error) {
	token, err := decoder.Token()
	if err != nil {
		return "", err
	}
	switch token := token.(type) {
	case json.Delim:
		if depth == 64 {
			return "", errors.New("too deep")
		}
		if token == '[' {
			return naiveArray(decoder, depth+1)
		}
		return naiveObject(decoder, depth+1)
	case string:
		return naiveString(token), nil
	case json.Number:
		return naiveNumber(string(token))
	case bool:
		return strconv.FormatBool(token), nil
	default:
		return "null", nil
	}
}

func naiveArray(decoder *json.Decoder, depth int) (string, error) {
	var elements []string
	for decoder.More() {
		element, err := naiveValue(decoder, depth)
		if err != nil {
			return "", err
		}
		elements = append(elements, element)
	}
	_, err := decoder.Token()
	return "[" + strings.Join(elements, ",") + "]", err
}

func naiveObject(decoder *json.Decoder, depth int) (string, error) {
	values := map[string]string{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return "", err
		}
		name := token.(string)
		if _, repeated := values[name]; repeated {
			return "", errors.New("duplicate key")
		}
		if values[name], err = naiveValue(decoder, depth); err != nil {
			return "", err
		}
	}
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, naiveString(name)+":"+values[name])
	}
	_, err := decoder.Token()
	return "{" + strings.Join(fields, ",") + "}", err
}

var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func naiveString(s string) string {
	var out strings.Builder
	for _, c := range s {
		switch escape, short := shortEscapes[c]; {
		case short:
			out.WriteString(escape)
		case c < 0x20:
			fmt.Fprintf(&out, `\u%04x`, c)
		default:
			out.WriteRune(c)
		}
	}
	return `"` + out.String() + `"`
}

func naiveNumber(token string) (string, error) {
	if token != "-0" && !strings.ContainsAny(token, ".eE") {
		n, _ := new(big.Int).SetString(token, 10)
		if !n.IsInt64() && !n.IsUint64() {
			return "", errors.New("integer out of range")
		}
		return n.String(), nil
	}
	f, err := strconv.ParseFloat(token, 64)
	if math.Signbit(f) {
		return "-" + naiveFloat(-f), err
	}
	return naiveFloat(f), err
}

// naiveFloat places the point among the shortest digits by hand.
func naiveFloat(f float64) string {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	digits := strings.Replace(mantissa, ".", "", 1)
	switch exponent, _ := strconv.Atoi(power); {
	case exponent < -5 || exponent > 15:
		return fmt.Sprintf("%se%+d", mantissa, exponent)
	case exponent < 0:
		return "0." + strings.Repeat("0", -exponent-1) + digits
	case len(digits) <= exponent+1:
		return digits + strings.Repeat("0", exponent+1-len(digits)) + ".0"
	default:
		return digits[:exponent+1] + "." + digits[exponent+1:]
	}
}
