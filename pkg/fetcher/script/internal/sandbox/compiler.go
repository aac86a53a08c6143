package sandbox

import (
	_ "embed"
	"fmt"

	"modernc.org/quickjs"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/hooks"
)

//go:generate npm --prefix ../../dom run build

var (
	//go:embed bundle/dom.min.js
	domBundle string
	//go:embed bundle/extras.min.js
	extrasBundle string
)

const (
	minCachedSource = 4 << 10
	maxCachedBytes  = 16 << 20
)

// compiler remembers the bytecode of large scripts, which the pages of a site tend to share.
// The key is the whole source, so a page can get only what it already has.
type compiler struct {
	dom    []byte
	cached map[string][]byte
	size   int
}

func newCompiler() (*compiler, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	hooks.OmitSource(vm) // jQuery does without querySelectorAll, and others, unless they look native
	dom, err := vm.Compile(domBundle, quickjs.EvalGlobal)
	if err != nil {
		return nil, fmt.Errorf("compiling the DOM: %w", err)
	}
	return &compiler{dom: dom, cached: map[string][]byte{}}, nil
}

// run runs source as a classic script. Compiling one that is kept spends none of the budget, as later pages gain by it.
func (c *compiler) run(vm *quickjs.VM, source string, spending *budget) error {
	if len(source) < minCachedSource || len(source) > maxCachedBytes/4 {
		return discard(vm.EvalValue(withParsedLiteral(source), quickjs.EvalGlobal))
	}
	bytecode, ok := c.cached[source]
	if !ok {
		var err error
		spending.exempt(func() { bytecode, err = vm.Compile(withParsedLiteral(source), quickjs.EvalGlobal) })
		if err != nil {
			return err
		}
		size := len(source) + len(bytecode)
		if c.size += size; c.size > maxCachedBytes {
			clear(c.cached)
			c.size = size
		}
		c.cached[source] = bytecode
	}
	return discard(vm.EvalBytecodeValue(bytecode))
}

func discard(value quickjs.Value, err error) error {
	if err == nil {
		value.Free()
	}
	return err
}
