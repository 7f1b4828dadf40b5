package row

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/process"
)

// A key is its columns' encodings end to end. Keys are stored, so these never change:
//
//	boolean             one byte, 0 or 1
//	integer, timestamp  8 bytes, big-endian, with the sign bit flipped
//	utf8, binary        the bytes with each 00 written as 00 FF, then 00 01
//	decimal             P and the unscaled digits, padded to the precision; below zero, N and their nines' complement
const (
	integerKeyBytes = 8
	signBit         = 1 << 63
	escapedZero     = "\x00\xff"
	terminator      = "\x00\x01"
	negativeMark    = 'N'
	positiveMark    = 'P'
)

var errDamagedKey = errors.New("the stored key does not match the key columns")

// appendKey encodes a canonical value, which therefore cannot fail to parse.
func appendKey(dst []byte, t process.DataType, value []byte) []byte {
	switch t.Type {
	case process.TypeBoolean:
		if string(value) == "true" {
			return append(dst, 1)
		}
		return append(dst, 0)
	case process.TypeUTF8:
		return appendTerminated(dst, unquote(value))
	case process.TypeBinary:
		data, _ := base64.StdEncoding.AppendDecode(nil, unquote(value))
		return appendTerminated(dst, data)
	case process.TypeDecimal:
		d, _ := parseDecimal(string(unquote(value)), t)
		if d.negative {
			return append(append(dst, negativeMark), complement(padded(d.digits, t.Precision))...)
		}
		return append(append(dst, positiveMark), padded(d.digits, t.Precision)...)
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(integer(value))^signBit)
	}
}

func appendTerminated(dst, data []byte) []byte {
	for _, b := range data {
		if b == 0 {
			dst = append(dst, escapedZero...)
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, terminator...)
}

func complement(digits string) string {
	return strings.Map(func(digit rune) rune { return '9' - digit + '0' }, digits)
}

// decodeKey appends the JSON of a key's first column and returns the rest of the key.
func decodeKey(dst []byte, t process.DataType, key string) (out []byte, rest string, ok bool) {
	switch t.Type {
	case process.TypeBoolean:
		if key == "" || key[0] > 1 {
			return nil, "", false
		}
		return strconv.AppendBool(dst, key[0] == 1), key[1:], true
	case process.TypeUTF8, process.TypeBinary:
		escaped, rest, found := strings.Cut(key, terminator)
		data := strings.ReplaceAll(escaped, escapedZero, "\x00")
		if t.Type == process.TypeBinary {
			return appendBase64(dst, []byte(data)), rest, found
		}
		return canon.AppendString(dst, data), rest, found
	case process.TypeDecimal:
		return decodeDecimalKey(dst, t, key)
	default:
		if len(key) < integerKeyBytes {
			return nil, "", false
		}
		n := int64(binary.BigEndian.Uint64([]byte(key[:integerKeyBytes])) ^ signBit)
		return strconv.AppendInt(dst, n, 10), key[integerKeyBytes:], true
	}
}

func decodeDecimalKey(dst []byte, t process.DataType, key string) (out []byte, rest string, ok bool) {
	end := 1 + t.Precision
	if len(key) < end || !allDigits(key[1:end]) {
		return nil, "", false
	}
	negative, digits := key[0] == negativeMark, key[1:end]
	if negative {
		digits = complement(digits)
	}
	return decimal{negative, strings.TrimLeft(digits, "0")}.appendJSON(dst, t.Scale), key[end:], true
}
