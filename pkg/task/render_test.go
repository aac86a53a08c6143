package task

import (
	"fmt"
	"strings"
	"testing"
)

func TestActionsThatMakeNoSenseAreRefused(t *testing.T) {
	for want, actions := range map[string][]Action{
		"":                           {{Click: "a", UntilGone: true, Max: 3}, {Type: "b", Into: "c"}, {Scroll: "html"}, {Wait: "d", Optional: true}},
		"action 2 needs exactly one": {{Wait: "a"}, {Click: "a", Wait: "b"}},
		"type and into":              {{Type: "a"}},
		"goes with click":            {{Wait: "a", UntilGone: true}},
		"goes with until_gone":       {{Click: "a", Max: 2}},
		"outside 1 to 1000":          {{Scroll: "a", Max: 1001}},
		"at most 20":                 make([]Action, 21),
	} {
		_, err := (&Task{URL: "http://shop.example/", Render: &Render{Actions: actions}}).Validate()
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
