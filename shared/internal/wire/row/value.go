package row

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/process"
)

// maxExcerptRunes bounds how much of a refused value a message repeats.
const maxExcerptRunes = 48

// appendValue appends the canonical spelling of a well-formed JSON value. An
// error completes a sentence whose subject is the value.
func appendValue(dst []byte, column *process.Column, value jsontext.Value) ([]byte, error) {
	if value.Kind() == 'n' {
		if !column.Nullable {
			return nil, errors.New("is not allowed, since the column is not nullable")
		}
		return append(dst, value...), nil
	}
	switch column.DataType.Type {
	case process.TypeBoolean:
		return appendBoolean(dst, value)
	case process.TypeInt8:
		return appendInteger(dst, value, 8)
	case process.TypeInt16:
		return appendInteger(dst, value, 16)
	case process.TypeInt32:
		return appendInteger(dst, value, 32)
	case process.TypeInt64:
		return appendInteger(dst, value, 64)
	case process.TypeFloat32:
		return appendFloat(dst, value, 32)
	case process.TypeFloat64:
		return appendFloat(dst, value, 64)
	case process.TypeUTF8:
		return appendText(dst, value)
	case process.TypeBinary:
		return appendBinary(dst, value)
	case process.TypeDecimal:
		return appendDecimal(dst, value, column.DataType)
	case process.TypeTimestamp:
		return appendTimestamp(dst, value)
	}
	return nil, fmt.Errorf("has the unknown type %q", column.DataType.Type)
}

func appendBoolean(dst []byte, value jsontext.Value) ([]byte, error) {
	if kind := value.Kind(); kind != 't' && kind != 'f' {
		return nil, errors.New("is not true or false")
	}
	return append(dst, value...), nil
}

func appendInteger(dst []byte, value jsontext.Value, bits int) ([]byte, error) {
	n, err := strconv.ParseInt(string(value), 10, bits)
	if errors.Is(err, strconv.ErrRange) {
		return nil, fmt.Errorf("is outside the range of int%d", bits)
	}
	if err != nil {
		return nil, errors.New("is not an integer")
	}
	return strconv.AppendInt(dst, n, 10), nil
}

func appendFloat(dst []byte, value jsontext.Value, bits int) ([]byte, error) {
	if value.Kind() != '0' {
		return nil, errors.New("is not a number")
	}
	f, err := strconv.ParseFloat(string(value), bits)
	if err != nil {
		return nil, fmt.Errorf("is outside the range of float%d", bits)
	}
	if bits == 32 {
		// Through its own shortest digits, so that 0.1 does not become 0.10000000149011612.
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', -1, bits), 64)
	}
	return canon.AppendFloat(dst, f), nil
}

func appendText(dst []byte, value jsontext.Value) ([]byte, error) {
	if value.Kind() != '"' {
		return nil, errors.New("is not a string")
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return append(dst, value...), nil
	}
	return canon.AppendString(dst, string(unquote(value))), nil
}

func appendBinary(dst []byte, value jsontext.Value) ([]byte, error) {
	if value.Kind() != '"' {
		return nil, errors.New("is not a base64 string")
	}
	data, err := base64.StdEncoding.Strict().AppendDecode(nil, unquote(value))
	if err != nil {
		return nil, errors.New("is not standard base64 with padding")
	}
	return appendBase64(dst, data), nil
}

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendTimestamp(dst []byte, value jsontext.Value) ([]byte, error) {
	if value.Kind() == '0' {
		return appendInteger(dst, value, 64)
	}
	var t time.Time
	// RFC 3339 allows a lower-case T and Z, and a space for the T. Package time does not.
	if value.Kind() != '"' || t.UnmarshalText(bytes.Replace(bytes.ToUpper(unquote(value)), []byte(" "), []byte("T"), 1)) != nil {
		return nil, errors.New(`is neither integer microseconds nor an RFC 3339 time such as "2026-01-31T09:30:00Z"`)
	}
	if t.Nanosecond()%int(time.Microsecond) != 0 {
		return nil, errors.New("is finer than a microsecond")
	}
	return strconv.AppendInt(dst, t.UnixMicro(), 10), nil
}

// unquote returns the text of a well-formed JSON string, which may share its memory.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// integer returns the value of a canonical integer.
func integer(value []byte) int64 {
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}

// excerpt shows a well-formed JSON value in a message: short, and on one line.
func excerpt(value jsontext.Value) string {
	switch value.Kind() {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return strconv.Quote(shorten(string(unquote(value))))
	default:
		return shorten(string(value))
	}
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxExcerptRunes, text); short != text {
		return short + "…"
	}
	return text
}
