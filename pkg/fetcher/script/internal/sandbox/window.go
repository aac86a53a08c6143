package sandbox

import (
	"encoding/json"
	"strings"

	"modernc.org/quickjs"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/hooks"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/tree"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxScriptErrors keeps a page that fails in a loop from flooding its parent.
const maxScriptErrors = 100

// window is one page in an engine of its own.
type window struct {
	page     *Page
	parent   *parent
	compiler *compiler
	budget   *budget
	vm       *quickjs.VM
	hooks    *hooks.Hooks
	tree     *tree.Tree
	modules  modules
	misses   misses

	lastRequest int
	resources   map[int]*Resource
	// unseen are the ids of the resources that the page has yet to be told of.
	unseen       []int
	scriptErrors int
	// unparsed is why the HTML parser has dropped some markup, if it has.
	unparsed error
	outcome  Outcome
}

// outOfMemory is the panic that stops a page for good, where an exception could be caught.
type outOfMemory struct{}

func renderPage(page *Page, parent *parent, compiler *compiler) {
	w := &window{
		page: page, parent: parent, compiler: compiler, resources: map[int]*Resource{}, misses: misses{all: map[string]bool{}},
		modules: modules{inline: map[string]string{}, moved: map[string]string{}, imports: map[string]string{}},
	}
	w.budget = startBudget(page.CPUBudget)
	w.tree = tree.New(decode(page.Body, page.Charset))
	defer w.tree.Close()
	defer func() {
		w.budget.stop()
		switch cause := recover(); cause {
		case nil:
		case outOfMemory{}:
			w.outcome = Outcome{OutOfMemory: true}
		default:
			panic(cause)
		}
		parent.tell(Report{Outcome: &w.outcome})
		if w.vm != nil {
			w.hooks.Close(w.vm)
		}
	}()
	if err := w.run(); err != nil {
		stopIfOutOfMemory(err.Error())
		w.outcome = Outcome{Failure: "the script engine failed: " + err.Error()}
	}
}

func (w *window) run() (err error) {
	if w.vm, err = quickjs.NewVM(); err != nil {
		return err
	}
	w.hooks = hooks.Install(w.vm, w.misses.note)
	// The parent enforces the limit itself. This is for a page that outruns it.
	w.vm.SetMemoryLimit(uintptr(min(2*uint64(w.page.MaxMemory), uint64(^uintptr(0)))))
	// By default the collector first runs at 256 KiB, and so several times while the DOM loads.
	w.vm.SetGCThreshold(uintptr(min(w.page.MaxMemory/8, 48<<20)))
	w.vm.SetModuleLoader(w.loadModule, w.resolveModule)
	w.registerTree()
	if err := w.registerHost(); err != nil {
		return err
	}
	if err := discard(w.vm.EvalBytecodeValue(w.compiler.dom)); err != nil {
		return err
	}
	w.hooks.TrackRejections()
	clear(w.misses.all) // which were the DOM's own
	settings, err := json.Marshal(w.page)
	if err != nil {
		return err
	}
	return discard(w.vm.CallValue("renderPage", string(settings)))
}

func stopIfOutOfMemory(message string) {
	if strings.HasPrefix(message, "InternalError: out of memory") {
		panic(outOfMemory{})
	}
}

// decode reads body in the first of the charsets that exists, or else as UTF-8.
func decode(body []byte, charsets ...string) string {
	for _, charset := range append(charsets, "utf-8") {
		if text, err := (&task.Page{Charset: charset, Body: body, Size: int64(len(body))}).Text(); err == nil && charset != "" {
			return text
		}
	}
	return ""
}
