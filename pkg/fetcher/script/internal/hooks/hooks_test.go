package hooks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"modernc.org/quickjs"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/hooks"
)

func TestHooks(t *testing.T) {
	for range 2 { // the second engine shares the class of the first
		vm, err := quickjs.NewVM()
		if err != nil {
			t.Fatal(err)
		}
		var missed []string
		h := hooks.Install(vm, func(name string) { missed = append(missed, name) })
		run := func(source string) string {
			t.Helper()
			value, err := vm.Eval(source, quickjs.EvalGlobal)
			if err != nil {
				t.Fatal(err)
			}
			return fmt.Sprint(value)
		}
		run(`var log = []; function trackRejection(promise, reason, handled) { log.push(reason + (handled ? ' handled' : '')) }`)
		h.TrackRejections()
		got := run(`
			Object.setPrototypeOf(globalThis, host_sentinel);
			log.push(typeof Worker, 'caches' in globalThis);
			try { indexedDB } catch (error) { log.push(error.name) }
			(async () => { throw 'first' })().catch(() => {});
			Promise.reject('second');
			log.join()`)
		if want := "undefined,false,ReferenceError,first,first handled,second"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, name := range []string{"Worker", "caches", "indexedDB"} {
			if !slices.Contains(missed, name) {
				t.Errorf("%s is not among %q", name, missed)
			}
		}
		if err := h.Close(vm); err != nil {
			t.Error(err)
		}
	}
}

func TestFunctions(t *testing.T) {
	vm, err := quickjs.NewVM()
	if err != nil {
		t.Fatal(err)
	}
	h := hooks.Install(vm, func(string) {})
	defer h.Close(vm)
	h.Define("go", map[string]hooks.Function{
		"repeat": func(c hooks.Call) hooks.Result { return c.ReturnText(strings.Repeat(c.Text(0), int(c.Int(1)))) },
		"pair":   func(c hooks.Call) hooks.Result { return hooks.ReturnInts(c, []int32{c.Int(0), c.Int(2)}) },
		"refuse": func(c hooks.Call) hooks.Result { return c.Throw("SyntaxError", "no") },
	})
	got, err := vm.Eval(`
		const thrown = (call) => { try { call() } catch (error) { return error.name } }, odd = 'ü\0\ud83d.';
		[go.repeat(odd, 2) === odd + odd, new Int32Array(go.pair(-7)), thrown(go.refuse), thrown(() => go.repeat('a', -1)), thrown(() => go.repeat(Symbol()))].join()`,
		quickjs.EvalGlobal)
	if want := "true,-7,0,SyntaxError,TypeError,TypeError"; err != nil || got != want {
		t.Errorf("got %v (%v), want %s", got, err, want)
	}
}
