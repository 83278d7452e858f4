// Package chaos holds the tests that kill real nodes, workers and Redis servers under load, and then check that the
// service has kept its promises. docs/operations.md says how to run them at full size.
package chaos
