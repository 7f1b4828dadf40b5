// Package console tests the web console in a real browser, against a whole service in memory or on the AWS adapters.
package console
