package lifecycle

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestAResultSaysWhetherThePageHasChanged(t *testing.T) {
	earlier := &task.Validators{ETag: "a", LastModified: "then", Digest: "1"}
	for name, c := range map[string]struct {
		since  *task.Validators
		status int
		seen   task.Validators
		want   string
	}{
		"no earlier copy":        {nil, 200, task.Validators{Digest: "1"}, "ok {  1}"},
		"a 304 nobody asked for": {nil, 304, task.Validators{}, "http_error {  }"},
		"confirmed":              {earlier, 304, task.Validators{ETag: "b"}, "not_modified {b then 1} false"},
		"the same bytes":         {earlier, 200, task.Validators{ETag: "b", Digest: "1"}, "ok {b  1} false"},
		"other bytes":            {earlier, 200, task.Validators{ETag: "a", Digest: "2"}, "ok {a  2} true"},
		"only the tags to go by": {&task.Validators{ETag: "a"}, 200, task.Validators{ETag: "a", Digest: "2"}, "ok {a  2} false"},
		"gone":                   {earlier, 404, task.Validators{}, "http_error {  }"},
	} {
		s, r := get, answer(c.status).Response
		s.Task.Since, r.Validators = c.since, c.seen
		FillResult(r, &s, task.URL{Scheme: "http", Host: "a", Target: "/"}, noon)
		got := fmt.Sprintf("%s {%s %s %s}", r.Outcome, r.ETag, r.LastModified, r.Digest)
		if r.Changed != nil {
			got += fmt.Sprint(" ", *r.Changed)
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAttemptsCountTriesAndNeitherHopsNorWaits(t *testing.T) {
	tried := func(s State) State { s.Tried = true; return s }
	for want, states := range [][]State{
		{get},
		{tried(get), get.queuedAfter(2), get.failed(1), tried(get.queuedAfter(2))},
		{tried(get.failed(1)), tried(get.refused(1, time.Second))},
	} {
		for _, s := range states {
			if got := attempts(&s); got != want {
				t.Errorf("%+v: %d attempts, want %d", s, got, want)
			}
		}
	}
}

func TestTasksThatAreNotRun(t *testing.T) {
	open := func(json string) error {
		_, _, err := Open([]byte(json))
		return err
	}
	for _, c := range []struct {
		invalid   error
		cancelled bool
		crashes   int
		want      task.Kind
	}{
		{open(`{"url": "http://a/"}`), false, maxCrashes - 1, ""},
		{open(`{"url": "a"}`), true, maxCrashes, task.KindInvalid},
		{open(`{"uri": "http://a/"}`), false, 0, task.KindInvalid},
		{nil, true, maxCrashes, task.KindCancelled},
		{nil, false, maxCrashes, task.KindCrashed},
	} {
		if o, runnable := Screen(c.invalid, c.cancelled, c.crashes); runnable != (c.want == "") || !runnable && o.Cause.Kind != c.want {
			t.Errorf("%+v: got %v", c, o.Cause)
		}
	}
}

func TestAFreshTaskIsOneThatARetryQueuesAsItIs(t *testing.T) {
	fields := reflect.TypeFor[task.State]()
	for i := range fields.NumField() {
		changed := task.Task{URL: "https://a.example/", State: task.State{Key: "k"}}
		switch field := reflect.ValueOf(&changed.State).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString("x")
		case reflect.Int:
			field.SetInt(1)
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		default:
			field.Set(reflect.ValueOf(time.Unix(1, 0)))
		}
		if want := reflect.DeepEqual(Afresh(changed), &changed); IsFresh(&changed) != want {
			t.Errorf("with %s set, fresh is %t", fields.Field(i).Name, !want)
		}
	}
}
