package rowfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/process"
)

// Unit is the unit of a time that is written as a number since 1970. The empty Unit is microseconds.
type Unit string

// The units.
const (
	Seconds      Unit = "s"
	Milliseconds Unit = "ms"
	Microseconds Unit = "us"
)

// places is how many decimal places of the unit make a microsecond.
func (u Unit) places() int { return map[Unit]int{Seconds: 6, Milliseconds: 3}[u] }

func (u Unit) name() string {
	return cmp.Or(map[Unit]string{Seconds: "seconds", Milliseconds: "milliseconds"}[u], "microseconds")
}

var plainNumber = regexp.MustCompile(`^[+-]?\d+(\.\d+)?$`)

// toMicroseconds converts a number of the unit without rounding. Its error is worded to follow the number.
func (u Unit) toMicroseconds(number string) (int64, error) {
	if !plainNumber.MatchString(number) {
		return 0, fmt.Errorf("is not a plain number of %s, with all its digits written out", u.name())
	}
	whole, fraction, _ := strings.Cut(number, ".")
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > u.places() {
		return 0, fmt.Errorf("is finer than a microsecond when it is read as %s; see --time-unit", u.name())
	}
	us, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", u.places()-len(fraction)), 10, 64)
	if err != nil {
		return 0, errors.New("is out of range as " + u.name() + " since 1970; see --time-unit")
	}
	return us, nil
}

// convertTimes rewrites the numbers in a JSON row's timestamp columns as microseconds.
// It leaves every other fault of the row for the row checker to report.
func (u Unit) convertTimes(row []byte, schema []process.Column) ([]byte, error) {
	if u.places() == 0 {
		return row, nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(row))
	var converted []byte
	copied := 0
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() != '0' || decoder.StackDepth() != 1 {
			continue
		}
		number, name, end := token.String(), decoder.StackPointer().LastToken(), int(decoder.InputOffset())
		if slices.ContainsFunc(schema, func(c process.Column) bool { return c.Name == name && c.DataType.Type == process.TypeTimestamp }) {
			us, err := u.toMicroseconds(number)
			if err != nil {
				return nil, fmt.Errorf("column %q: %.48s %w", name, number, err)
			}
			converted, copied = strconv.AppendInt(append(converted, row[copied:end-len(number)]...), us, 10), end
		}
	}
	return append(converted, row[copied:]...), nil
}
