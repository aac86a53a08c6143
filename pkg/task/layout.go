package task

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
)

// layout is a struct's msgpack form, read once from its tags.
//
// The msgpack library can code structs by the same tags. It is used only for the values in them,
// because it allocates for each field that it leaves out: by BenchmarkCodec its struct coding adds
// 10 µs and 116 allocations to a page, which is a fifth of all that a tiny page costs. It also
// stops at a bad field without naming it, so an invalid task could lose its id, and it writes
// strings that are not UTF-8, which other languages refuse.
type layout struct {
	fields []field
	byName map[string]*field
}

type field struct {
	name string
	// key is the name in msgpack.
	key       []byte
	index     []int
	omitEmpty bool
	// offset and size locate the field in its struct.
	offset, size uintptr
	// inner is set for a struct, and for a pointer to or list of structs, unless they are times.
	inner *layout
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	headerType  = reflect.TypeFor[Header]()
	formType    = reflect.TypeFor[Form]()
	pagePointer = reflect.TypeFor[*Page]()

	taskLayout   = layoutOf(reflect.TypeFor[Task]())
	resultLayout = layoutOf(reflect.TypeFor[FetchResult]())
)

func layoutOf(t reflect.Type) *layout {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == timeType {
		return nil
	}
	l := &layout{byName: map[string]*field{}}
	for _, f := range reflect.VisibleFields(t) {
		tag := strings.Split(f.Tag.Get("msgpack"), ",")
		if tag[0] != "" && tag[0] != "-" {
			offset := f.Offset
			if len(f.Index) > 1 { // a field of an embedded struct
				offset += t.Field(f.Index[0]).Offset
			}
			key, _ := msgpack.Marshal(tag[0]) // a string never fails
			l.fields = append(l.fields, field{tag[0], key, f.Index, slices.Contains(tag[1:], "omitempty"), offset, f.Type.Size(), layoutOf(f.Type)})
		}
	}
	for i := range l.fields {
		l.byName[l.fields[i].name] = &l.fields[i]
	}
	return l
}

func (f *field) in(parent reflect.Value) reflect.Value {
	if len(f.index) == 1 {
		return parent.Field(f.index[0])
	}
	return parent.FieldByIndex(f.index)
}

var zeros [1 << 10]byte

// unset reports whether all of the field's bytes are zero. Most are so, and this takes a fifth of reflect's time to tell.
func (f *field) unset(parent unsafe.Pointer) bool {
	return string(unsafe.Slice((*byte)(unsafe.Add(parent, f.offset)), f.size)) == string(zeros[:f.size])
}

// pointerTo returns the address of a value that is known to be a T.
func pointerTo[T any](v reflect.Value) *T { return v.Addr().Interface().(*T) }
