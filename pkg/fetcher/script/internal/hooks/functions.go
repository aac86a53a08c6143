package hooks

import (
	"fmt"
	"unsafe"

	"modernc.org/libc"
	"modernc.org/libc/sys/types"
	lib "modernc.org/libquickjs"
)

// mostArguments is how many a Function may read. The engine makes up those that a script leaves out.
const mostArguments = 3

// Function is Go code for scripts to call. If it panics, they get a TypeError.
type Function func(Call) Result

// Call is one call of a Function.
type Call struct {
	hooks     *Hooks
	arguments *[mostArguments]lib.TJSValue
}

// Result is what a Function returns. The zero value is the number 0.
type Result struct{ value lib.TJSValue }

// Define sets a global to an object that has the functions.
func (h *Hooks) Define(global string, functions map[string]Function) {
	object := lib.XJS_NewObject(h.tls, h.context)
	for name, function := range functions {
		number := int32(len(h.functions))
		h.functions = append(h.functions, function)
		value := lib.XJS_NewCFunction2(h.tls, h.context, pointerTo(callFunction), 0, mostArguments, lib.EJS_CFUNC_generic_magic, number)
		h.set(object, name, value)
	}
	h.setGlobal(global, object)
}

func callFunction(_ *libc.TLS, _ uintptr, _ lib.TJSValue, _ int32, arguments uintptr, number int32) (result lib.TJSValue) {
	call := Call{current, at[[mostArguments]lib.TJSValue](arguments)}
	defer func() {
		if cause := recover(); cause != nil {
			result = call.Throw("TypeError", fmt.Sprint("Illegal invocation: ", cause)).value
		}
	}()
	return current.functions[number](call).value
}

// Int returns an argument as an integer.
func (c Call) Int(i int) int32 {
	h := c.hooks
	if lib.XJS_ToInt32(h.tls, h.context, h.scratch, c.arguments[i]) != 0 {
		panic("not a number")
	}
	return *at[int32](h.scratch)
}

// Bool returns whether an argument is truthy.
func (c Call) Bool(i int) bool {
	return lib.XJS_ToBool(c.hooks.tls, c.hooks.context, c.arguments[i]) > 0
}

// Text returns an argument as a string. Half a surrogate pair is encoded like any other character, and so comes back whole.
func (c Call) Text(i int) string {
	h := c.hooks
	text := lib.XJS_ToCStringLen2(h.tls, h.context, h.scratch, c.arguments[i], 0)
	if text == 0 {
		panic("not a string")
	}
	defer lib.XJS_FreeCString(h.tls, h.context, text)
	return string(libc.GoBytes(text, int(*at[types.Size_t](h.scratch))))
}

// ReturnInt makes a number.
func (c Call) ReturnInt(n int32) Result {
	return Result{lib.XNewInt32(c.hooks.tls, c.hooks.context, n)}
}

// ReturnText makes a string.
func (c Call) ReturnText(text string) Result {
	h := c.hooks
	size := len(text) + 1 // of which the last is never read
	block := h.tls.Alloc(size)
	defer h.tls.Free(size)
	copy(libc.GoBytes(block, size), text)
	return Result{lib.XJS_NewStringLen(h.tls, h.context, block, types.Size_t(len(text)))}
}

// ReturnInts makes an ArrayBuffer, for an Int32Array.
func ReturnInts[T ~int32](c Call, numbers []T) Result {
	h := c.hooks
	size := 4 * len(numbers)
	block := h.tls.Alloc(size + 1)
	defer h.tls.Free(size + 1)
	copy(unsafe.Slice(at[T](block), len(numbers)), numbers)
	return Result{lib.XJS_NewArrayBufferCopy(h.tls, h.context, block, types.Size_t(size))}
}

// Throw makes the call end in an Error of some name.
func (c Call) Throw(name, message string) Result {
	h := c.hooks
	thrown := lib.XJS_NewError(h.tls, h.context)
	h.set(thrown, "name", c.ReturnText(name).value)
	h.set(thrown, "message", c.ReturnText(message).value)
	return Result{lib.XJS_Throw(h.tls, h.context, thrown)}
}

// at returns the value at an address of the engine's, whose memory is not Go's and never moves.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
