package testenv

import (
	"slices"
	"testing"
)

// InNamespace returns a fleet for another test on the same servers.
func (f *Fleet) InNamespace(t testing.TB, namespace string) *Fleet {
	other := *f
	other.t, other.Env = t, append(slices.Clone(f.Env), "FETCHPOINT_NAMESPACE="+namespace)
	return &other
}
