// Package e2e tests Errand as it is shipped: the Lambda binaries under AWS's
// runtime interface emulator, on what the synthesised template makes in moto,
// and the module, the archive and the manual as they are used from outside the
// checkout. The tests skip unless scripts/with-test-env.sh runs them.
package e2e
