package form

import (
	"net/url"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var (
	here   = task.URL{Scheme: "https", Host: "a.example", Target: "/login"}
	fields = task.Form{"user": {"me"}, "pw": {"secret"}}
)

func read(t *testing.T, page string) []*Form {
	t.Helper()
	forms, err := Read(strings.NewReader(page), here)
	if err != nil {
		t.Fatal(err)
	}
	return forms
}

func encode(f *Form) string {
	values := url.Values{}
	for name, list := range f.Values {
		values[name] = list
	}
	return values.Encode()
}

func TestAFormSendsWhatABrowserDoes(t *testing.T) {
	for page, want := range map[string]string{
		`<form><input type=HIDDEN name=a value="1&amp;2"><input type=hidden name=a><input name=b value=x disabled><input name=c>`: "a=1%262&a=&c=",
		`<form><input type=checkbox name=a checked><input type=checkbox name=b><input type=radio name=r value=1 checked>`:         "a=on&r=1",
		`<form><select name=a><option disabled>0<option> 1 </select><select name=b><option>1<option selected value=2>two`:         "a=1&b=2",
		"<form><textarea name=t>\na\nb</textarea><input type=file name=f><input type=reset name=r>":                               "t=a%0D%0Ab",
		`<form><button type=button name=no></button><button name=do value=login></button><input type=submit name=cancel>`:         "do=login",
		`<form><input type=image name=go>`: "go.x=0&go.y=0",
		`<input name=early form=f><table><form id=f><tr><td><input name=in></table></form><input name=late>`: "early=&in=",
	} {
		if got := encode(read(t, page)[0]); got != want {
			t.Errorf("%s: got %s", page, got)
		}
	}
}

func TestTheLoginFormIsChosen(t *testing.T) {
	const right, credentials = `<input type=hidden name=right>`, `<input name=user><input type=password name=pw>`
	for _, page := range []string{
		`<form action=/search><input type=hidden name=q></form><form action=/x>` + credentials + right,
		`<form action=/join>` + credentials + `<input type=password name=again></form><form action=/x>` + credentials + right,
		`<form action=/other>` + credentials + `</form><base href=/><form action=login>` + credentials + right,
		`<form action=/x><input name=mail><input type=password name=pin></form><form action=/y>` + credentials + right,
		credentials + right,
	} {
		if f := Login(read(t, page), here, fields); f == nil || f.Values["right"] == nil {
			t.Errorf("%s: chose %+v", page, f)
		}
	}
}

func TestOnlyTheLoginFormAsksForThePassword(t *testing.T) {
	for page, want := range map[string]bool{
		`<form><input name=user><input type=password name=pw>`:                               true,
		`<form><input name=user><input type=password name=pw><input type=password name=new>`: false,
		`<form><input type=password name=pw>`:                                                false,
	} {
		if got := read(t, page)[0].AsksFor(fields); got != want {
			t.Errorf("%s: %v", page, got)
		}
	}
}
