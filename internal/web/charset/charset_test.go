package charset_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
)

func sniff(hints charset.Hints, pieces ...[]byte) string {
	s := charset.Sniffer{Hints: hints}
	for _, piece := range pieces {
		s.Add(piece)
	}
	return s.Charset()
}

func TestOrderOfEvidence(t *testing.T) {
	const meta = `<meta charset="big5">`
	russian := "<p>" + strings.Repeat("\xcf\xf0\xe8\xe2\xe5\xf2, \xfd\xf2\xee \xef\xf0\xee\xf1\xf2\xee\xe9 \xf2\xe5\xea\xf1\xf2 \xed\xe0 \xf0\xf3\xf1\xf1\xea\xee\xec. ", 5)
	for _, c := range []struct{ forced, header, fallback, page, want string }{
		{"sjis", "cp1251", "", "\xef\xbb\xbf" + meta, "utf-8"},
		{"", "utf-8", "", "\xff\xfea\x00", "utf-16le"},
		{"sjis", "cp1251", "", meta, "shift_jis"},
		{"", "cp1251", "", meta, "windows-1251"},
		{"", "no such thing", "", meta + "é", "big5"},
		{"", "", "", `<meta charset="nonsense"><META HTTP-EQUIV=content-type CONTENT="text/html; charset=gb2312">`, "gb18030"},
		{"", "", "", `<?xml version="1.0" encoding='EUC-KR'?><a/>`, "euc-kr"},
		{"", "", "", `<meta charset="utf-16">`, "utf-8"},
		{"", "", "", "<script>" + strings.Repeat(" ", 5000) + "</script>" + meta, "big5"},
		{"", "", "", "<!-- " + meta + " -->", "utf-8"},
		{"", "", "koi8-r", strings.Repeat("a", 2000) + "é", "utf-8"},
		{"", "", "koi8-r", russian, "koi8-r"},
		{"", "", "", russian, "windows-1251"},
		{"", "", "", "caf\xe9", "windows-1252"},
		{"", "", "", "é\xc3", "utf-8"},
	} {
		if got := sniff(charset.Hints{Forced: c.forced, Header: c.header, Fallback: c.fallback, HTML: true}, []byte(c.page)); got != c.want {
			t.Errorf("%.60q: got %s, want %s", c, got, c.want)
		}
	}
	if got := sniff(charset.Hints{}, []byte(meta)); got != "utf-8" {
		t.Errorf("plain text that quotes a meta element is %s", got)
	}
}

func TestUTF8IsJudgedAlikeHoweverItIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page := []byte("é" + strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "é", "日", "😀", "\xe6", "\x97"})).Draw(t, "page"), "") + ".")
		pieces := slices.Collect(slices.Chunk(page, rapid.IntRange(1, 6).Draw(t, "size")))
		if got := sniff(charset.Hints{Fallback: "big5"}, pieces...); (got == "utf-8") != utf8.Valid(page) {
			t.Fatalf("%q: got %s", page, got)
		}
	})
}

func FuzzSniffer(f *testing.F) {
	f.Add([]byte(`<meta http-equiv=content-type content="a; charset='gbk'">`))
	f.Add([]byte("<p>\xc4\xe3<\xba>\xc3"))
	f.Fuzz(func(t *testing.T, page []byte) {
		if name := sniff(charset.Hints{HTML: true}, page, page); name == "" || charset.Name(name) != name {
			t.Fatalf("got %q", name)
		}
	})
}

// testData returns the files that match a pattern, by path.
func testData(t *testing.T, pattern string) map[string][]byte {
	folder := os.Getenv("FETCHPOINT_TESTDATA")
	if folder == "" {
		t.Skip("FETCHPOINT_TESTDATA is not set")
	}
	paths, _ := filepath.Glob(filepath.Join(folder, pattern))
	files := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[path] = data
	}
	return files
}

func TestHTML5libEncodings(t *testing.T) {
	right, all := 0, 0
	for _, file := range testData(t, "charset-html5lib/*.dat") {
		for _, c := range bytes.Split(file, []byte("#data\n"))[1:] {
			page, label, _ := bytes.Cut(c, []byte("\n#encoding\n"))
			all++
			if got := sniff(charset.Hints{Fallback: "windows-1252", HTML: true}, page); got == charset.Name(string(label)) {
				right++
			} else {
				t.Logf("%.200q: got %s, want %s", page, got, bytes.TrimSpace(label))
			}
		}
	}
	if t.Logf("%d of %d", right, all); right < 79 {
		t.Error("want at least 79")
	}
}

func TestUndeclaredDocuments(t *testing.T) {
	decode := func(label string, page []byte) string {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := encoding.NewDecoder().Bytes(page)
		return string(text)
	}
	right, pages := 0, testData(t, "charset-docs/*/*.html")
	for path, page := range pages {
		if got := sniff(charset.Hints{HTML: true}, page); decode(got, page) == decode(filepath.Base(filepath.Dir(path)), page) {
			right++
		} else {
			t.Logf("%s: got %s", path, got)
		}
	}
	if t.Logf("%d of %d", right, len(pages)); right < 150 {
		t.Error("want at least 150")
	}
}
