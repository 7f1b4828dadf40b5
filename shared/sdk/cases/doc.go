// Package cases holds the cases that the Go, Python and TypeScript libraries must all pass. Its tests run them for Go.
package cases
