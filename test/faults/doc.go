// Package faults breaks the parts of a real fleet under load, and checks the promises of
// docs/guarantees.md against the origin server's record and the results.
package faults
