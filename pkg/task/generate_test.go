package task

import (
	"reflect"
	"strconv"
	"time"

	"pgregory.net/rapid"
)

// draw fills a message by reflection, so that a field added later is tested too.
func draw[T Task | FetchResult](t *rapid.T) *T {
	message := new(T)
	fill(t, reflect.ValueOf(message).Elem())
	if r, isResult := any(message).(*FetchResult); isResult {
		r.Overflow = nil // it stands in for Extracted only within NATS
	}
	return message
}

func fill(t *rapid.T, v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Unix(rapid.Int64Range(0, 1<<35).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC()
		return
	case *Value:
		*target, _ = ValueOf(rapid.MapOfN(rapid.String(), rapid.Int64(), 0, 3).Draw(t, "value"))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(rapid.StringN(0, 40, -1).Draw(t, "string"))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "uint"))
	case reflect.Float64:
		v.SetFloat(rapid.Float64Range(0.001, 1e6).Draw(t, "float"))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case reflect.Slice:
		size := rapid.IntRange(1, 3).Draw(t, "size")
		v.Set(reflect.MakeSlice(v.Type(), size, size))
		for i := range size {
			fill(t, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for i := range rapid.IntRange(1, 3).Draw(t, "size") {
			value := reflect.New(v.Type().Elem()).Elem()
			fill(t, value)
			v.SetMapIndex(reflect.ValueOf("Name-"+strconv.Itoa(i)), value)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() && f.Tag.Get("msgpack") != "-" && rapid.Bool().Draw(t, f.Name) {
				fill(t, v.Field(i))
			}
		}
	}
}
