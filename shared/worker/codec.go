package worker

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// minHugeDigits is the length of the shortest integer that 64 bits cannot hold.
const minHugeDigits = 20

// decode reads JSON into target. Where target has no type for a number, it gets a json.Number, so that no digit is lost.
func decode(raw json.RawMessage, target any) error {
	if same, ok := target.(*json.RawMessage); ok {
		*same = bytes.Clone(raw)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// encode writes value as JSON. A json.RawMessage passes unchanged, since every payload is validated before it is stored.
func encode(value any) (json.RawMessage, error) {
	if raw, ok := value.(json.RawMessage); ok {
		if len(raw) == 0 {
			return json.RawMessage("null"), nil
		}
		return raw, nil
	}
	raw, err := json.Marshal(value)
	if err != nil || len(raw) < minHugeDigits {
		return raw, err
	}
	return markHugeFloats(raw), nil
}

// markHugeFloats adds ".0" where encoding/json has written a float below 1e21 as
// an integer too large for 64 bits, which a payload may not hold.
func markHugeFloats(raw []byte) []byte {
	var marked []byte
	copied := 0
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true)); ; {
		token, err := decoder.ReadToken()
		if err != nil { // The end, or invalid JSON, which the payload's validation reports later.
			break
		}
		if token.Kind() == '0' && isHugeFloat(token.String()) {
			end := int(decoder.InputOffset())
			marked, copied = append(append(marked, raw[copied:end]...), ".0"...), end
		}
	}
	if marked == nil {
		return raw
	}
	return append(marked, raw[copied:]...)
}

// isHugeFloat reports whether number is how encoding/json writes a float beyond 64-bit integers.
// It is false for other big integers, such as a big.Int, which would lose digits as floats.
func isHugeFloat(number string) bool {
	if len(number) < minHugeDigits {
		return false
	}
	value, err := strconv.ParseFloat(number, 64)
	return err == nil && (value >= math.MaxUint64 || value <= math.MinInt64) && strconv.FormatFloat(value, 'f', -1, 64) == number
}
