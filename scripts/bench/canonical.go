package main

import (
	"context"
	"fmt"
	"os"
)

func (b *bench) canonical(ctx context.Context) (rows []row, err error) {
	found, err := b.runGo(ctx, goBenchmark{pkg: "wire/identity", name: "Canonical", benchtime: "1s", count: b.rounds})
	if err != nil {
		return nil, err
	}
	for _, document := range []string{"citm_catalog", "orders_10KB", "floats_100KB"} {
		r := row{
			measure: "Strict decode, canonicalise and hash: " + document, basis: measured,
			target: "at least as fast as the reference", verdict: skipped,
			result: "set ERRAND_TEST_CORPUS to the absolute path of a folder with citm_catalog.json, from miloyip/nativejson-benchmark",
		}
		if document != "citm_catalog" || os.Getenv("ERRAND_TEST_CORPUS") != "" {
			var ours, reference, allocations float64
			units := map[string]*float64{"MB/s": &ours, "reference-MB/s": &reference, "allocations": &allocations}
			if err := found.read("Canonical/"+document, units); err != nil {
				return nil, err
			}
			r.result = fmt.Sprintf("%.0f MB/s, %.2f times the reference, in %.0f allocations", ours, ours/reference, allocations)
			r.reference = fmt.Sprintf("jsontext.Value.Canonicalize plus SHA-256, in this run: %.0f MB/s", reference)
			r.verdict = judge(ours >= reference)
		}
		rows = append(rows, r)
	}
	return rows, nil
}
