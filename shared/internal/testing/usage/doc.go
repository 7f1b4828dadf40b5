// Package usage has only tests and benchmarks. They count what tasks ask of AWS,
// hold those counts to their budgets, and report them to scripts/bench.
package usage
