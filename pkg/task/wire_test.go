package task

import (
	"bytes"
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

// loose is a message as a program in another language holds it.
type loose = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unpack(data []byte) (message loose) {
	err := msgpack.Unmarshal(data, &message)
	return must(message, err)
}

func TestTasksRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := draw[Task](t)
		want.Priority %= MaxPriority
		packed := must(AppendTask([]byte("kept"), want))
		want.Version = WireVersion
		if got, err := DecodeTask(packed[4:]); err != nil || !reflect.DeepEqual(got, want) || string(packed[:4]) != "kept" {
			t.Fatalf("msgpack gave %+v, %v", got, err)
		}
		want.State = State{}
		if got, err := DecodeTask(must(json.Marshal(want))); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("JSON gave %+v, %v", got, err)
		}
	})
}

func TestResultsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := draw[FetchResult](t)
		packed := must(AppendResult(nil, want))
		want.Version = WireVersion
		if got, err := DecodeResult(packed); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestEncodingAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := draw[Task](t)
		message.Version = WireVersion
		var byTags bytes.Buffer
		e := msgpack.NewEncoder(&byTags)
		e.UseCompactInts(true)
		if err := e.Encode(message); err != nil {
			t.Fatal(err)
		}
		if got, want := unpack(must(AppendTask(nil, message))), unpack(byTags.Bytes()); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTasksFromOtherLanguages(t *testing.T) {
	message := loose{
		"url": "http://a/", "headers": loose{"accept": "text/html"}, "form": loose{"q": []string{"1", "2"}},
		"not_before": "2030-01-02T03:04:05+01:00", "priority": 5,
		"meta": nil, "since": nil, "crawl": nil, "cookies": nil, "id": nil, "multipart": nil,
	}
	want := &Task{
		URL: "http://a/", Headers: Header{"accept": {"text/html"}}, Payload: Payload{Form: Form{"q": {"1", "2"}}},
		NotBefore: time.Date(2030, 1, 2, 2, 4, 5, 0, time.UTC), Priority: 5,
	}
	for _, data := range [][]byte{must(msgpack.Marshal(message)), append([]byte("\ufeff "), must(json.Marshal(message))...)} {
		got, err := DecodeTask(data)
		if got.NotBefore = got.NotBefore.UTC(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", data, got, err)
		}
	}
}

func TestPriorityAsDataFramesWriteIt(t *testing.T) {
	for text, want := range map[string]int{`2.0`: 2, `"-3"`: -3, `null`: 0} {
		if got, err := DecodeTask([]byte(`{"priority":` + text + `}`)); err != nil || got.Priority != want {
			t.Errorf("%s: got %d, %v", text, got.Priority, err)
		}
	}
	if _, err := DecodeTask([]byte(`{"priority":"high"}`)); err == nil {
		t.Error("a word was accepted")
	}
}

func TestBadTasksNameTheCauseAndKeepTheirID(t *testing.T) {
	for want, message := range map[string]loose{
		`unknown field "heders"`: {"heders": loose{}},
		`field "priority"`:       {"priority": 1.5},
		`field "url"`:            {"url": 7},
		`field "crawl`:           {"crawl": loose{"depth": "deep"}},
		"format version 2":       {"v": 2, "novelty": true},
	} {
		message["id"] = "mine"
		for _, data := range [][]byte{must(msgpack.Marshal(message)), must(json.Marshal(message))} {
			if got, err := DecodeTask(data); err == nil || !strings.Contains(err.Error(), want) || got.ID != "mine" {
				t.Errorf("%q: got id %q and %v, want %s", data, got.ID, err, want)
			}
		}
	}
}

func TestResultsIgnoreUnknownFieldsButNotNewerVersions(t *testing.T) {
	if r, err := DecodeResult(must(msgpack.Marshal(loose{"novelty": []int{1}, "status": 200}))); err != nil || r.Status != 200 {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := DecodeResult(must(msgpack.Marshal(loose{"v": 2}))); err == nil {
		t.Error("a newer version was accepted")
	}
}

func TestStringsOnTheWireAreUTF8(t *testing.T) {
	r := must(DecodeResult(must(AppendResult(nil, &FetchResult{Headers: Header{"Server": {"caf\xe9"}}}))))
	if got := r.Headers.Get("server"); got != "caf\ufffd" {
		t.Errorf("a result's header became %q", got)
	}
	packed := must(AppendTask(nil, &Task{Payload: Payload{Body: "\xff"}}))
	if _, isBinary := unpack(packed)["body"].([]byte); !isBinary || must(DecodeTask(packed)).Body != "\xff" {
		t.Errorf("a task's body became %q", packed)
	}
}

var hostile = map[string]string{
	"empty":        "",
	"huge string":  "\x81\xa3url\xdb\xff\xff\xff\xff",
	"huge binary":  "\x81\xaabody_bytes\xc6\x7f\xff\xff\xff",
	"huge map":     "\x81\xa7headers\xdf\x7f\xff\xff\xff",
	"huge list":    "\xdd\x7f\xff\xff\xff",
	"deep":         "\x81\xa4meta" + strings.Repeat("\x91", 100_000) + "\x00",
	"deep JSON":    `{"meta":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}",
	"many parts":   "\x81\xa9multipart\xdc\xff\xff" + strings.Repeat("\x80", 0xffff),
	"many tasks":   "\xdc\xff\xff" + strings.Repeat("\x80", 0xffff),
	"map as key":   "\x81\x80\x80",
	"ext as map":   "\x81\xa7cookies\xd4\x01\x00\x00",
	"odd time":     "\x81\xaanot_before\xd5\xff\x00\x00",
	"unused code":  "\x81\xa3url\xc1",
	"two messages": "\x80\x80",
	"JSON and on":  `{"url":"http://a/"} x`,
}

func TestHostileMessagesAreRefusedCheaply(t *testing.T) {
	for name, text := range hostile {
		message := []byte(text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		pieces := SplitParcel(message)
		_, err := DecodeTask(pieces[0])
		runtime.ReadMemStats(&after)
		if len(pieces) != 1 || err == nil {
			t.Errorf("%s: %d tasks, %v", name, len(pieces), err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(256<<10+64*len(message)) {
			t.Errorf("%s: %d bytes made it allocate %d", name, len(message), used)
		}
	}
}

func TestParcels(t *testing.T) {
	one, two := must(AppendTask(nil, &Task{URL: "1"})), must(AppendTask(nil, &Task{URL: "2"}))
	tooDeep := []byte("\x81\xa4meta" + strings.Repeat("\x91", 100) + "\x00")
	for message, want := range map[string]string{
		string(one): "1",
		string(AppendParcel(nil, 3, bytes.Join([][]byte{one, tooDeep, two}, nil))): "1!2",
		string(AppendParcel(nil, 3, bytes.Join([][]byte{one, two}, nil))):          "!",
		` [{"url":"1"}, 7, {"url":"2"}]`:                                           "1!2",
		"[]":                                                                       "!",
	} {
		got := ""
		for _, piece := range SplitParcel([]byte(message)) {
			if decoded, err := DecodeTask(piece); err != nil {
				got += "!"
			} else {
				got += decoded.URL
			}
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", message, got, want)
		}
	}
}

func TestValuesKeepOrderAndNumbers(t *testing.T) {
	for _, text := range []string{
		`{"z":1,"a":[true,null,"<é>\n"],"m":{}}`, `2.0`, `0.1`, `18446744073709551615`, `123456789012345678901234567890`, `1e999`,
	} {
		var v Value
		if err := v.UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if got := must(v.MarshalJSON()); string(got) != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
	if got := must(Value("\x82\x01\xc4\x01A\xc0\xa1\xff").MarshalJSON()); string(got) != `{"1":"QQ==","null":"\ufffd"}` {
		t.Errorf("what JSON lacks became %s", got)
	}
}

func TestValidate(t *testing.T) {
	for want, bad := range map[string]Task{
		"method":      {Method: "GET /x"},
		"line break":  {Headers: Header{"A": {"secret\r\nB: c"}}},
		"header name": {Headers: Header{"Authorization: secret": {""}}},
		"cookie":      {Cookies: map[string]string{"a": "secret; b=c"}},
		"at most one": {Payload: Payload{Body: "a", XML: "b"}},
		"priority":    {Priority: MaxPriority + 1},
		"charset":     {Charset: "klingon"},
		"proxy":       {Proxy: "ftp://u:secret@p"},
		"pattern:":    {Crawl: &Crawl{Include: []string{"("}}},
		"in all":      {Crawl: &Crawl{Exclude: make([]string, maxPatternBytes+1)}},
	} {
		bad.URL = "http://a/"
		if _, err := bad.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// FuzzTask checks that whatever a worker accepts, it can pass on and answer.
func FuzzTask(f *testing.F) {
	for _, text := range hostile {
		f.Add([]byte(text[:min(len(text), 200)]))
	}
	full := `{"url":"http://a/","headers":{"a":"b"},"cookies":{"c":"d"},"not_before":"2030-01-02T03:04:05Z",` +
		`"multipart":[{"name":"n"}],"crawl":{"depth":1,"include":["a"]},"meta":{"a":[1.5,1e999,"é"]}}`
	f.Add([]byte("[" + full + "]"))
	f.Add(AppendParcel(nil, 1, must(AppendTask(nil, must(DecodeTask([]byte(full)))))))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, piece := range SplitParcel(message) {
			decoded, err := DecodeTask(piece)
			if err == nil {
				_, _ = decoded.Validate()
				if _, err := DecodeTask(must(AppendTask(nil, decoded))); err != nil {
					t.Fatalf("it cannot be passed on: %v", err)
				}
			}
			answer := must(DecodeResult(must(AppendResult(nil, &FetchResult{ID: decoded.ID, Meta: decoded.Meta}))))
			if line := must(answer.MarshalJSON()); !json.Valid(line) {
				t.Fatalf("its result is no JSON: %s", line)
			}
		}
	})
}

func FuzzResult(f *testing.F) {
	f.Add(must(AppendResult(nil, typicalResult("<p>é</p>"))))
	f.Add(must(typicalResult("<p>é</p>").MarshalJSON()))
	f.Fuzz(func(t *testing.T, message []byte) {
		r, err := DecodeResult(message)
		if err != nil {
			if r = new(FetchResult); r.UnmarshalJSON(message) != nil {
				return
			}
		}
		if line, err := r.MarshalJSON(); err == nil && !json.Valid(line) {
			t.Fatalf("no JSON: %s", line)
		}
		must(DecodeResult(must(AppendResult(nil, r))))
	})
}
