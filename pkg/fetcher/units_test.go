package fetcher

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type sampleOptions struct {
	Wait   time.Duration `yaml:"wait"`
	Size   ByteSize      `yaml:"size"`
	Rate   Rate          `yaml:"rate"`
	Status StatusSet     `yaml:"status"`
	Count  int           `yaml:"count"`
	On     bool          `yaml:"on"`
	PIN    string        `yaml:"pin"`
	Names  []string
}

func decodeSample(text string) (sample sampleOptions, err error) {
	options, err := ParseOptions(text)
	if err == nil {
		err = options.Decode(&sample)
	}
	return sample, err
}

func TestOptionsDecode(t *testing.T) {
	for text, want := range map[string]sampleOptions{
		"":                            {},
		"wait: 1.5s":                  {Wait: 1500 * time.Millisecond},
		"wait: 500 ms":                {Wait: 500 * time.Millisecond},
		"wait: 0":                     {},
		"size: 500MB":                 {Size: 500_000_000},
		"size: 1.5 kib":               {Size: 1536},
		"rate: 600/1m":                {Rate: Rate{600, time.Minute}},
		"rate: 10 / s":                {Rate: Rate{10, time.Second}},
		"status: [2XX, 404, 500-502]": {Status: StatusSet{{200, 299}, {404, 404}, {500, 502}}},
		"status: 403, 404":            {Status: StatusSet{{403, 403}, {404, 404}}},
		`count: "010"`:                {Count: 10},
		"on: yes":                     {On: true},
		"pin: 0123":                   {PIN: "0123"},
		"names: one":                  {Names: []string{"one"}},
		"{pin: &p x, names: [*p]}":    {PIN: "x", Names: []string{"x"}},
	} {
		if got, err := decodeSample(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestOptionsRefuse(t *testing.T) {
	for text, want := range map[string]string{
		"wait: 200":        "a number and a unit",
		"wait: -1s":        "not a duration",
		"wait:":            "wait: has no value",
		"size: 100":        "not a size",
		"size: 1,5MB":      "not a size",
		"size: 99EB":       "not a size",
		"rate: 600":        "not a rate",
		"rate: 600/60":     "not a rate",
		"rate: 0/1s":       "not a rate",
		"status: 504-500":  "not a status",
		"status: ok":       "not a status",
		"count: 1.5":       "whole number",
		`count: ""`:        "whole number",
		"on: maybe":        "true or false",
		"wiat: 1s":         "did you mean wait?",
		"{on: no, on: no}": "already set",
	} {
		if _, err := decodeSample(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOptionsAsJSON(t *testing.T) {
	options, err := ParseOptions(`{z: 1, a: [True, ~, "2", 0123, 1.50], 7: {day: 2024-01-02}}`)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(options)
	if want := `{"z":1,"a":[true,null,"2","0123",1.50],"7":{"day":"2024-01-02"}}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnitsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.IntRange(100, 999).Draw(t, "low")
		want := sampleOptions{
			Size:   ByteSize(rapid.Int64Range(0, 1<<50).Draw(t, "size")),
			Rate:   Rate{rapid.IntRange(1, 1e6).Draw(t, "requests"), time.Duration(rapid.Int64Range(1, 1e15).Draw(t, "per"))},
			Status: StatusSet{{low, rapid.IntRange(low, 999).Draw(t, "high")}},
		}
		text, _ := json.Marshal(struct {
			Size   ByteSize  `json:"size"`
			Rate   Rate      `json:"rate"`
			Status StatusSet `json:"status"`
		}{want.Size, want.Rate, want.Status})
		if got, err := decodeSample(string(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v", text, got, err)
		}
	})
}

func TestTrusts(t *testing.T) {
	open, limited := Settings{}, Settings{CredentialsFor: []string{"prices"}}
	if !open.Trusts("any") || !limited.Trusts("prices") || limited.Trusts("other") {
		t.Error("credentials_for must admit its jobs alone, and all when empty")
	}
}
