package input

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/xuri/excelize/v2"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const urls = "https://a.example/X?y=1,2\nhttp://localhost:3000"
	const rows = `https://a.example/X {"name":"Café","price":"1,50"}` + "\n" + `https://b.example {"name":"5\" nail","price":""}`
	cases := []struct{ name, content, want string }{
		{"a.txt", urls, urls},
		{"a.txt", "# mine\n\n  \"HTTPS://A.Example/X?y=1,2\"\u00a0\n,,\nlocalhost:3000 # dev\n\x1a", urls},
		{"a.txt", "<https://a.example/X?y=1,2>\n'localhost:3000'", urls},
		{"a.csv", "Export\nProduct URL\na.example/X?y=1,2\n\"localhost:3000\"\n", urls},
		{"a.jsonl", `{"url":" a.example/X?y=1,2"}` + "\n\nlocalhost:3000\n", urls},
		{"a.xml", "<urlset><url><loc>https://a.example/X?y=1,2</loc></url>\n<url><loc>localhost:3000</loc></url></urlset>", urls},
		{"a.csv", "name,url,price\nCafé,https://a.example/X,\"1,50\"\n\"5\"\" nail\",b.example,\n", rows},
		{"a.csv", "sep=;\nLinks;;\n\n name ; URL ;price;\nCafé; https://a.example/X ;1,50;\n;;;\n# old\n5\" nail;b.example\n", rows},
		{"a.txt", "Prices, May\nname\tshop\tprice\nCafé\thttps://a.example/X\t1,50\nname\tshop\tprice\n5\" nail\tb.example\t\n", rows},
		{"a.txt", "Page,name,price\nhttps://a.example/X,Café,\"1,50\"\nb.example, \"5\"\" nail\" ,\n", rows},
		{"a.csv", "https://a.example/,x\nb.example\n", "https://a.example/ {\"column_2\":\"x\"}\nhttps://b.example"},
		{"a.csv", "#,,url,n,n\n1,x,a.example,2,3\n", `https://a.example {"#":"1","column_2":"x","n":"2","n_5":"3"}`},
		{"a.csv", "url,\"in\nstock\"\na.example,\"x\n\n# y\"\n", `https://a.example {"in\nstock":"x\n\n# y"}`},
		{"a.csv", "image,url\nhttps://i.example/,a.example\n", `https://a.example {"image":"https://i.example/"}`},
		{"a.csv", "mail,www\nme@a.example,a.example\n", `https://a.example {"mail":"me@a.example"}`},
		{"a.xml", "<sitemapindex><sitemap><loc>https://a.example/s</loc></sitemap></sitemapindex>", "https://a.example/s sitemap"},
		{"a.csv", "url,name\n", ""},
		{"a.tsv", "Product page\tname\n", ""},
		{"a.txt", "```text\nURLs\n" + urls + "\n```\n", urls},
		{"a.txt", "", ""},
	}
	utf16 := func(order unicode.Endianness, text string) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	for _, c := range cases {
		for _, content := range []string{
			c.content, "\ufeff" + c.content, gzipped(c.content), utf16(unicode.BigEndian, c.content),
			strings.ReplaceAll(c.content, "\n", "\r"), gzipped(utf16(unicode.LittleEndian, strings.ReplaceAll(c.content, "\n", "\r\n"))),
		} {
			expect(t, content, describe(readAll(Options{}, save(c.name, content))), c.want)
		}
	}
}

func TestBadLinesAndFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const good = "https://a.example/"
	whole := gzipped(good + "\n" + good + "cut")
	for _, c := range []struct{ name, content, want string }{
		{"a", "oops\n" + good + "\nnotes.txt\n19.99\nme@a.example\nftp://a.example/\n" + good,
			"!a:1: not a URL…\n" + good + "\n!a:3: …\n!a:4: …\n!a:5: …\n!a:6: the URL must start with http…\n" + good},
		{"a", good + "\n" + good + " " + good + "\n" + good + "\tx\nhttps://a.example,x\n" + good + "\xe9",
			good + "\n!a:2: there is more than one URL…\n!a:3: the URL has a tab…\n!a:4: the host name…\n!a:5: the text is not UTF-8…"},
		{"a", strings.Repeat("x", MaxLineBytes+1) + "\n" + good + strings.Repeat("x", task.MaxURLBytes) + "\n" + good,
			"!a:1: the line is longer than 4 MiB\n!a:2: the URL is longer…\n" + good},
		{"a", `{"url":"` + good + `","body":"` + strings.Repeat("x", task.MaxTaskBytes) + "\"}\n{\"urll\":1}\n{\"url\":\n{}",
			"!a:1: the task, with its body and meta, is larger…\n!a:2: bad JSON task: unknown field \"urll\"\n!a:3: bad JSON…\n!a:4: the task has no url"},
		{"a.csv", "n,url\n\"stray," + good + "\n," + good + "\n1,\n2," + good + "a,b\n#3," + good + "\n\"4\"," + good,
			"!a.csv:2: a quote opens…\n" + good + " {\"n\":\"\"}\n!a.csv:4: column 2…\n!a.csv:5: the row has 3 cells and the header 2…\n" +
				"!a.csv:6: this may be a comment…\n" + good + ` {"n":"4"}`},
		{"a", "bad url\n" + good, "!a:1: …\n" + good},
		{"a.csv", "not a url\n" + good, "!a.csv:1: …\n" + good},
		{"a.csv", "name,shop\nx,\ny," + good, "!a.csv:2: column 2…\n" + good + ` {"name":"y"}`},
		{"a.csv", "from,to\n" + good + "," + good, `error: a.csv: line 2: columns 1 ("from") and 2 ("to") both hold URLs: choose one with --column`},
		{"a.csv", "name,price\nx,1\n", "error: a.csv: no column up to line 2 holds a URL…"},
		{"a.csv", "url,caf\xe9\n", "error: a.csv: in the header, the text is not UTF-8…"},
		{"a.json", "[\n{\"url\":1}]", "!a.json, entry 1: field…"},
		{"a.json", "\ufeff [\r\n\"" + good + "\",\r\n{\"url\": \"" + good + "\"}]\r\n", good + "\n" + good},
		{"a.json", `["` + good + `", {"url"`, good + "\nerror: a.json: …"},
		{"a.xlsx", "PK\x03\x04\x14\x00", "error: a.xlsx: this is not a text file…"},
		{"a.html", "<html></html>", "error: a.html: not a sitemap…"},
		{"a.xml", "<urlset><url><loc>" + good + "</loc></url>\n<url><loc>" + good, good + "\nerror: a.xml: it is cut short: <urlset> is still open on line 2"},
		{"a.gz", whole[:len(whole)-4], good + "\nerror: a.gz: after line 1: unexpected EOF"},
	} {
		expect(t, c.content, describe(readAll(Options{}, save(c.name, c.content))), c.want)
	}
}

func TestColumn(t *testing.T) {
	const rows = "https://a.example/,https://b.example/\n"
	for _, c := range []struct{ column, content, want string }{
		{"TO", "url,to\n" + rows, `https://b.example/ {"url":"https://a.example/"}`},
		{"2", "url,to\n" + rows, `https://b.example/ {"url":"https://a.example/"}`},
		{"1", rows, `https://a.example/ {"column_2":"https://b.example/"}`},
		{"shop", "Shop\na.example\n", "https://a.example"},
		{"too", "url,to\n" + rows, `error: stdin: line 2: there is no column "too" among ["url" "to"]`},
		{"to", rows, "error: stdin: line 1: there is no header…"},
	} {
		expect(t, c.column, describe(readAll(Options{Stdin: strings.NewReader(c.content), Column: c.column}, "-")), c.want)
	}
}

func TestAnyWellFormedTableComesBack(t *testing.T) {
	cell := rapid.Map(rapid.StringMatching(`[a,;|"é#\n\t ]{0,6}`), strings.TrimSpace)
	rapid.Check(t, func(t *rapid.T) {
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(delimiters)).Draw(t, "delimiter"), rapid.Bool().Draw(t, "crlf")
		rows := [][]string{{"a", "url", "b"}}
		var want []string
		for i := range rapid.IntRange(1, 5).Draw(t, "rows") {
			row := []string{strings.TrimLeft(cell.Draw(t, "a"), "# \n\t"), fmt.Sprint("https://a.example/;,", i), cell.Draw(t, "b")}
			meta := must(task.ValueOf(map[string]string{"a": row[0], "b": row[2]}))
			rows, want = append(rows, row), append(want, row[1]+" "+string(must(meta.MarshalJSON())))
		}
		must(0, w.WriteAll(rows))
		text := file.String()
		if got := describe(readAll(Options{Stdin: &file}, "-")); got != strings.Join(want, "\n") {
			t.Fatalf("%q gave\n%s", text, got)
		}
	})
}

// FuzzRead checks that any input gives the same tasks twice, each of them fit to be queued.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a.example\nx", "T\nn;url\n\"a\nb\";http://a/\n\"", "a,b\n1,http://a/,3\n", `{"url":"a.example","meta":[1]}`,
		"<urlset><url><loc>http://a/</loc></url></urlset>", "\xff\xfea\x00", "http://a/\tb\n#c\thttp://d/",
	} {
		f.Add(seed, "")
		f.Add(seed, "2")
	}
	f.Fuzz(func(t *testing.T, content, column string) {
		read := func() ([]*task.Task, error) {
			return readAll(Options{Stdin: strings.NewReader(content), Column: column}, "-")
		}
		tasks, err := read()
		if describe(tasks, err) != describe(read()) {
			t.Fatal("two readings differ")
		}
		for _, got := range tasks {
			if _, err := got.Validate(); err != nil && got.State.Rejected == "" || !utf8.ValidString(got.URL+got.State.Rejected) {
				t.Fatalf("%+v: %v", got, err)
			}
			must(task.DecodeTask(must(task.AppendTask(nil, got))))
		}
	})
}

func TestWorkbooks(t *testing.T) {
	t.Chdir(t.TempDir())
	const good = "https://a.example/"
	book := excelize.NewFile()
	defer book.Close()
	saved := func() string { return save("a.xlsx", must(book.WriteToBuffer()).String()) }
	must(0, book.SetCellStr("Sheet1", "A1", "Notes"))
	must(book.NewSheet("Shops"))
	for cell, text := range map[string]string{"A1": "Shops, May", "A3": "sku", "B3": "URL", "C3": "note", "A4": "007", "B4": " " + good, "C4": "a,\"b\"", "B6": good} {
		must(0, book.SetCellStr("Shops", cell, text))
	}
	expect(t, "one sheet with URLs", describe(readAll(Options{}, saved())), good+` {"sku":"007","note":"a,\"b\""}`+"\n"+good+"…")
	must(0, book.SetCellStr("Sheet1", "A2", good))
	expect(t, "two", describe(readAll(Options{}, saved())), "error: a.xlsx: the sheets…")
}
