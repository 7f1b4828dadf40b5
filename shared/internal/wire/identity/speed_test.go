package identity_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/identity"
)

// orders is typical task data of about size bytes: keys out of order, text, integers and prices.
func orders(size int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	out := []byte("[")
	for len(out) < size {
		out = fmt.Appendf(out, `{"order_id":%d,"customer":{"name":"Zoë \"Z\" %x","email":"user%d@example.com"},`+
			`"total":%.2f,"paid":%t,"tags":["retail","eu-west"],"note":null},`,
			random.Int64N(1e12), random.Uint32(), random.IntN(1e5), random.Float64()*1000, random.IntN(2) == 0)
	}
	return append(out[:len(out)-1], ']')
}

// floats is about size bytes of points whose coordinates have all their digits.
func floats(size int) []byte {
	random := rand.New(rand.NewPCG(2, 2))
	out := []byte("[")
	for len(out) < size {
		out = fmt.Appendf(out, "[%v,%v,%v],", random.Float64()*360-180, random.Float64()*180-90,
			random.NormFloat64()*math.Pow10(random.IntN(20)-10))
	}
	return append(out[:len(out)-1], ']')
}

func identify(tb testing.TB, body []byte) { identity.OfSubmission(decoded(tb, body), "", time.Time{}) }

func TestAllocationsDoNotGrowWithTheNumberOfValues(t *testing.T) {
	// The least of several runs, since a collection may empty the pool of buffers.
	allocations := func(data []byte) float64 {
		body, least := bodyWith(data), math.Inf(1)
		for range 10 {
			least = min(least, testing.AllocsPerRun(1, func() { identify(t, body) }))
		}
		return least
	}
	for name, generate := range map[string]func(int) []byte{"orders": orders, "floats": floats} {
		if few, many := allocations(generate(200)), allocations(generate(200_000)); many > few {
			t.Errorf("%s: %v allocations for 200 bytes, %v for 200,000", name, few, many)
		}
	}
}

// BenchmarkCanonical compares all that a submission goes through (strict
// decoding, the rules, the canonical form, its hash) with the JSON library's own
// RFC 8785 form plus SHA-256. They take turns, and each is rated by its median
// turn, so other load slows both alike.
func BenchmarkCanonical(b *testing.B) {
	compare := func(b *testing.B, data []byte) {
		body := bodyWith(data)
		var ours, reference []time.Duration
		var scratch jsontext.Value
		for b.Loop() {
			start := time.Now()
			identify(b, body)
			ours = append(ours, time.Since(start))

			scratch = append(scratch[:0], body...) // Canonicalize works in place; the copy is not charged to it
			start = time.Now()
			if err := scratch.Canonicalize(); err != nil {
				b.Fatal(err)
			}
			sha256.Sum256(scratch)
			reference = append(reference, time.Since(start))
		}
		for unit, turns := range map[string][]time.Duration{"MB/s": ours, "reference-MB/s": reference} {
			slices.Sort(turns)
			b.ReportMetric(float64(len(body))/1e6/turns[len(turns)/2].Seconds(), unit)
		}
		b.ReportMetric(testing.AllocsPerRun(20, func() { identify(b, body) }), "allocations")
	}
	b.Run("citm_catalog", func(b *testing.B) {
		dir := os.Getenv("ERRAND_TEST_CORPUS")
		if dir == "" {
			b.Skip("ERRAND_TEST_CORPUS is not set")
		}
		data, err := os.ReadFile(filepath.Join(dir, "citm_catalog.json"))
		if err != nil {
			b.Fatal(err)
		}
		compare(b, data)
	})
	b.Run("orders_10KB", func(b *testing.B) { compare(b, orders(10_000)) })
	b.Run("floats_100KB", func(b *testing.B) { compare(b, floats(100_000)) })
}
