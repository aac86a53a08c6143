package sandbox

import (
	"encoding/json"
	"strings"
	"testing"

	"modernc.org/quickjs"
	"pgregory.net/rapid"
)

var padding = `"` + strings.Repeat("x", minLiteral) + `"`

// evaluate returns what a script leaves in data, or its error.
func evaluate(t rapid.TB, script string) string {
	vm, err := quickjs.NewVM()
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	for _, source := range []string{"const __parseJSON = JSON.parse, keep = (value) => globalThis.data = value", script} {
		if err := discard(vm.EvalValue(source, quickjs.EvalGlobal)); err != nil {
			return err.Error()
		}
	}
	shown, err := vm.Eval("JSON.stringify([data, data.inherited])", quickjs.EvalGlobal)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(shown.(string), padding, "padding")
}

func TestALargeLiteralMeansTheSameAsJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		quoted, _ := json.Marshal(rapid.StringOf(rapid.SampledFrom([]rune("a'\"\\\n\r\u2028é😀\x00"))).Draw(t, "text"))
		literal := "{\r\n" + string(quoted) + ": [-0.5e3, null, " + padding + `], "2": 1, "1": {}, "2": "\ud83d"}`
		script := strings.Replace(rapid.SampledFrom([]string{
			"var data = @;", " let data=[@].length", "keep(@, 1)\ndata.more = 1", "globalThis.data = @\n// the end",
		}).Draw(t, "script"), "@", literal, 1)
		changed := withParsedLiteral(script)
		if got, want := evaluate(t, changed), evaluate(t, script); changed == script || got != want || !strings.HasPrefix(got, "[") {
			t.Errorf("got %s, want %s, from %.60q", got, want, changed)
		}
	})
}

func TestOtherScriptsAreLeftAlone(t *testing.T) {
	for _, script := range []string{
		`data = {"__proto__": {"inherited": 1}, "a": @}`, `data = {"\u005f_proto__": {"inherited": 1}, "a": @}`, `data = {a: @}`, `data = [@,]`,
		`data = {}; other = [@]`, `// data = [@]`, `data = '[@]'`, `data = () => {@}`, `let [data] = [@]`,
	} {
		if source := strings.Replace(script, "@", padding, 1); withParsedLiteral(source) != source {
			t.Errorf("%s was changed", script)
		}
	}
}
