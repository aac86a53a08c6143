package keyset

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		model := map[string]bool{}
		for _, key := range rapid.SliceOf(rapid.StringMatching(`[ab]?[.~]?[0-9+]{0,3}`)).Draw(t, "keys") {
			if set.Has(key) != model[key] || set.Add(key) == model[key] {
				t.Fatalf("%q: the map has it: %t", key, model[key])
			}
			model[key] = true
		}
	})
}
