// Package hooks reaches features of QuickJS that its Go binding leaves out: the report of promises that are rejected with
// no handler, objects that notice which properties are looked up through them in vain, and calls to Go without reflection.
// It reads the binding's private fields, so its test must pass with each new version of that.
package hooks

import (
	"reflect"
	"unsafe"

	"modernc.org/libc"
	"modernc.org/libc/sys/types"
	lib "modernc.org/libquickjs"
	"modernc.org/quickjs"
)

// The globals through which a script and the hooks meet.
const (
	// Sentinel is set by Install. It has no properties, and belongs at the end of prototype chains.
	Sentinel = "host_sentinel"
	// Tracker is read by TrackRejections, and called with a promise, its reason and, once it has a handler, a third argument.
	Tracker = "trackRejection"
)

// Hooks belong to one engine. A process may have only one at a time, on one goroutine.
type Hooks struct {
	tls              *libc.TLS
	runtime, context uintptr
	missed           func(name string)
	// names spares converting the same few atoms over and over. It holds a reference to each.
	names   map[lib.TJSAtom]string
	tracker *lib.TJSValue
	// functions are those of Define, by the number with which the engine calls back.
	functions []Function
	// memory is the engine's to read, and must outlive it.
	memory []uintptr
	// scratch is where the engine puts a number that it returns by address.
	scratch uintptr
}

var (
	current *Hooks
	classID lib.TJSClassID
)

func reach(vm *quickjs.VM) *Hooks {
	fields := reflect.ValueOf(vm).Elem()
	runtime := fields.FieldByName("runtime").Elem()
	return &Hooks{
		tls: (*libc.TLS)(runtime.FieldByName("tls").UnsafePointer()), runtime: uintptr(runtime.FieldByName("cRuntime").Uint()),
		context: uintptr(fields.FieldByName("cContext").Uint()),
	}
}

// OmitSource makes the functions that an engine compiles from now on show as native code.
func OmitSource(vm *quickjs.VM) {
	h := reach(vm)
	lib.XJS_SetStripInfo(h.tls, h.runtime, lib.MJS_STRIP_SOURCE)
}

// Install has missed called with the name of each property that a lookup gets as far as the Sentinel for.
func Install(vm *quickjs.VM, missed func(name string)) *Hooks {
	h := reach(vm)
	h.missed, h.names = missed, map[lib.TJSAtom]string{}
	current = h
	if classID == 0 {
		classID = lib.XJS_NewClassID(h.tls, store(h, classID))
	}
	exotic := store(h, lib.TJSClassExoticMethods{Fget_own_property: pointerTo(getOwnProperty)})
	lib.XJS_NewClass(h.tls, h.runtime, classID, store(h, lib.TJSClassDef{Fclass_name: h.text("Object"), Fexotic: exotic}))
	h.setGlobal(Sentinel, lib.XJS_NewObjectClass(h.tls, h.context, int32(classID)))
	h.scratch = store(h, uint64(0))
	return h
}

func (h *Hooks) setGlobal(name string, value lib.TJSValue) {
	global := lib.XJS_GetGlobalObject(h.tls, h.context)
	defer lib.XFreeValue(h.tls, h.context, global)
	h.set(global, name, value)
}

// set gives the value away.
func (h *Hooks) set(object lib.TJSValue, shortName string, value lib.TJSValue) {
	name := h.tls.Alloc(len(cString{}))
	defer h.tls.Free(len(cString{}))
	*at[cString](name) = terminate(shortName)
	lib.XJS_SetPropertyStr(h.tls, h.context, object, name, value)
}

// TrackRejections starts calling the function that the global Tracker now holds.
func (h *Hooks) TrackRejections() {
	global := lib.XJS_GetGlobalObject(h.tls, h.context)
	defer lib.XFreeValue(h.tls, h.context, global)
	h.tracker = new(lib.XJS_GetPropertyStr(h.tls, h.context, global, h.text(Tracker)))
	lib.XJS_SetHostPromiseRejectionTracker(h.tls, h.runtime, pointerTo(trackRejection), 0)
}

// CollectGarbage frees the objects that only cycles keep alive.
func (h *Hooks) CollectGarbage() { lib.XJS_RunGC(h.tls, h.runtime) }

// Close closes the engine too.
func (h *Hooks) Close(vm *quickjs.VM) error {
	lib.XJS_SetHostPromiseRejectionTracker(h.tls, h.runtime, 0, 0)
	if h.tracker != nil {
		lib.XFreeValue(h.tls, h.context, *h.tracker)
	}
	for atom := range h.names {
		lib.XJS_FreeAtom(h.tls, h.context, atom)
	}
	err := vm.Close()
	for _, block := range h.memory {
		libc.Xfree(nil, block)
	}
	return err
}

func getOwnProperty(tls *libc.TLS, context, _ uintptr, _ lib.TJSValue, atom lib.TJSAtom) (found int32) {
	const maxNames = 1 << 14
	name, known := current.names[atom]
	if !known && len(current.names) < maxNames {
		text := lib.XJS_AtomToCStringLen(tls, context, 0, atom)
		name = libc.GoString(text)
		lib.XJS_FreeCString(tls, context, text)
		current.names[lib.XJS_DupAtom(tls, context, atom)] = name
	}
	current.missed(name)
	return 0
}

func trackRejection(tls *libc.TLS, context uintptr, promise, reason lib.TJSValue, handled int32, _ uintptr) {
	arguments := [...]lib.TJSValue{promise, reason, *current.tracker}
	count := 2 + min(handled, 1)
	stack := tls.Alloc(int(unsafe.Sizeof(arguments)))
	defer tls.Free(int(unsafe.Sizeof(arguments)))
	*at[[len(arguments)]lib.TJSValue](stack) = arguments
	lib.XFreeValue(tls, context, lib.XJS_Call(tls, context, *current.tracker, promise, count, stack))
}

// store copies a value without Go pointers into memory that the engine may keep the address of.
func store[T any](h *Hooks, value T) uintptr {
	block := libc.Xmalloc(h.tls, types.Size_t(unsafe.Sizeof(value)))
	h.memory = append(h.memory, block)
	*at[T](block) = value
	return block
}

func (h *Hooks) text(short string) uintptr { return store(h, terminate(short)) }

// cString is a short name, followed by zeros.
type cString [32]byte

func terminate(short string) (name cString) {
	copy(name[:], short)
	return name
}

// pointerTo returns a top-level function in the form in which the translated C calls one.
func pointerTo[F any](function F) uintptr { return *(*uintptr)(unsafe.Pointer(&function)) }
