package rowfile

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/process"
)

const (
	// maxNumberBytes has room for any float written out in full.
	maxNumberBytes = 400
	// A spreadsheet shows a number of this many digits with an exponent, and saves what it shows.
	spreadsheetDigits = 12
)

var (
	numberParts = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d+))?([eE][+-]?\d{1,3})?$`)
	// groupedLike matches a number such as 1.234, whose point could mark a fraction or separate thousands.
	groupedLike = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d{3}$`)

	booleans = map[string]bool{"true": true, "t": true, "yes": true, "1": true, "false": false, "f": false, "no": false, "0": false}
)

// cellReader converts a CSV cell to JSON of its column's type. The row checker checks ranges afterwards.
type cellReader struct {
	Format
	// commasLikely is set for a file with semicolons, which usually comes from a locale with a decimal comma.
	commasLikely bool
}

// appendJSON appends the cell as JSON. Its error is worded to follow the cell, as in "is not true or false".
func (r cellReader) appendJSON(dst []byte, c cell, column *process.Column, isKey bool) ([]byte, error) {
	t := column.DataType.Type
	isText := t == process.TypeUTF8 || t == process.TypeBinary
	if !isText {
		c = cell{text: strings.TrimSpace(c.text)}
	}
	if c.text == "" && !c.quoted {
		if column.Nullable {
			return append(dst, "null"...), nil
		}
		if !isText || isKey {
			return nil, errors.New("is empty, and the column needs a value")
		}
	}
	value, err := r.convert(c.text, t)
	if err != nil || !isText && t != process.TypeDecimal {
		return append(dst, value...), err
	}
	if dst, err = jsontext.AppendQuote(dst, value); err != nil {
		return nil, errors.New("is not UTF-8; save the file as UTF-8")
	}
	return dst, nil
}

func (r cellReader) convert(text string, t process.Type) (string, error) {
	switch t {
	case process.TypeUTF8, process.TypeBinary:
		return text, nil
	case process.TypeBoolean:
		value, known := booleans[strings.ToLower(text)]
		if !known {
			return "", errors.New("is not true or false")
		}
		return strconv.FormatBool(value), nil
	case process.TypeTimestamp:
		if plainNumber.MatchString(strings.Replace(text, ",", ".", 1)) {
			var err error
			if text, err = r.withPoint(text, r.Unit.places() == 0); err != nil {
				return "", err
			}
		}
		us, err := r.ParseTime(text)
		return strconv.FormatInt(us, 10), err
	default:
		return r.number(text, t)
	}
}

// number converts a numeric cell without rounding it. Only a float keeps an exponent.
func (r cellReader) number(text string, t process.Type) (string, error) {
	isFloat := t == process.TypeFloat32 || t == process.TypeFloat64
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n != 0 { // A float's zero has a sign.
		return strconv.FormatInt(n, 10), nil
	}
	pointed, err := r.withPoint(text, !isFloat && t != process.TypeDecimal)
	if err != nil {
		return "", err
	}
	parts := numberParts.FindStringSubmatch(pointed)
	if parts == nil || parts[2]+parts[3] == "" || len(text) > maxNumberBytes {
		return "", errors.New("is not a plain number such as -1234.5, with no unit and no thousands separator")
	}
	sign, whole, fraction, exponent := strings.TrimPrefix(parts[1], "+"), strings.TrimLeft(parts[2], "0"), parts[3], parts[4]
	number := sign + cmp.Or(whole, "0") + "." + cmp.Or(fraction, "0") + exponent
	if isFloat {
		return number, nil
	}
	exact, _ := new(big.Rat).SetString(number)
	places, _ := exact.FloatPrec()
	plain := exact.FloatString(places)
	if digits := len(strings.TrimPrefix(plain, "-")); exact.IsInt() && digits >= spreadsheetDigits && digits > len(whole+fraction) {
		return "", errors.New("may have lost its last digits in a spreadsheet; write them all out")
	}
	return plain, nil
}

// withPoint makes the decimal mark a point, or says why it cannot tell which is meant.
func (r cellReader) withPoint(text string, isInteger bool) (string, error) {
	switch {
	case r.DecimalMark == Comma && strings.Contains(text, "."):
		return "", errors.New("has a point, and the decimal mark is a comma; remove any thousands separators")
	case r.DecimalMark == Comma:
		return strings.Replace(text, ",", ".", 1), nil
	case r.DecimalMark == "" && strings.Contains(text, ","):
		return "", errors.New("has a comma; remove thousands separators, or give --decimal-mark comma if it marks the fraction")
	case r.DecimalMark == "" && (isInteger || r.commasLikely) && groupedLike.MatchString(text):
		return "", errors.New("could be thousands or a fraction; remove thousands separators, or give --decimal-mark point")
	}
	return text, nil
}

// KeyJSON returns the key whose only column has that text, which is read as a quoted CSV cell is.
func KeyJSON(d *process.ProcessFunctionDescriptor, text string) ([]byte, error) {
	column := &d.InputSchema[findColumn(d.KeyColumns[0], d.InputSchema)]
	key, _ := jsontext.AppendQuote([]byte("{"), column.Name) // The name is valid UTF-8.
	key, err := cellReader{}.appendJSON(append(key, ':'), cell{text: text, quoted: true}, column, true)
	if err != nil {
		return nil, fmt.Errorf("the key %.48q %w", text, err)
	}
	return append(key, '}'), nil
}
