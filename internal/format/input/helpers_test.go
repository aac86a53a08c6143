package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(name, content string) string {
	return must(name, os.WriteFile(name, []byte(content), 0o600))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	w.Close()
	return packed.String()
}

func readAll(options Options, args ...string) (tasks []*task.Task, err error) {
	r, err := Open(args, options)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		t, err := r.Next()
		if errors.Is(err, io.EOF) {
			return tasks, nil
		} else if err != nil {
			return tasks, err
		}
		tasks = append(tasks, t)
	}
}

// describe gives a line for each task: its URL and meta, or "!" and why it was rejected.
func describe(tasks []*task.Task, err error) string {
	var lines []string
	for _, t := range tasks {
		line := t.URL
		if t.Meta != nil {
			line += " " + string(must(t.Meta.MarshalJSON()))
		}
		if t.Sitemap {
			line += " sitemap"
		}
		if t.State.Rejected != "" {
			line = "!" + t.State.Rejected
		}
		lines = append(lines, line)
	}
	if err != nil {
		lines = append(lines, fmt.Sprint("error: ", err))
	}
	return strings.Join(lines, "\n")
}

// expect compares line by line. A wanted line that ends in "…" is a prefix.
func expect(t *testing.T, about, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	same := len(gotLines) == len(wantLines)
	for i := 0; same && i < len(gotLines); i++ {
		prefix, isPrefix := strings.CutSuffix(wantLines[i], "…")
		same = gotLines[i] == prefix || isPrefix && strings.HasPrefix(gotLines[i], prefix)
	}
	if !same {
		t.Errorf("%.200q\n got: %.600s\nwant: %s", about, got, want)
	}
}
