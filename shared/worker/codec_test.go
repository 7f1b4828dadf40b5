package worker

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
)

func TestAFloatOfAnySizeIsAValidPayloadAndComesBackEqual(t *testing.T) {
	type mass float64
	for exponent := range 30 {
		for _, digits := range []float64{1, -1, 1.8446744073709552, -9.223372036854776, math.Pi} {
			want := map[string]mass{"kg": mass(digits * math.Pow10(exponent))}
			raw, err := encode(want)
			if err == nil {
				raw, err = request.Checkpoint(raw)
			}
			var got map[string]mass
			if err == nil {
				err = decode(raw, &got)
			}
			if err != nil || got["kg"] != want["kg"] {
				t.Errorf("%v came back as %v, %v", want, got, err)
			}
		}
	}
}

func TestOnlyFloatsBeyond64BitIntegersAreRespelled(t *testing.T) {
	got, err := encode([]any{
		1e20, float32(-3e19), 1e19, uint64(math.MaxUint64), int64(math.MinInt64), "100000000000000000000", json.Number("100000000000000000001"),
	})
	const want = `[100000000000000000000.0,-30000000000000000000.0,10000000000000000000,` +
		`18446744073709551615,-9223372036854775808,"100000000000000000000",100000000000000000001]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
