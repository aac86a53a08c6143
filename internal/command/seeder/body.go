package seeder

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const formType = "application/x-www-form-urlencoded"

var withoutLineEnds = strings.NewReplacer("\r", "", "\n", "")

// readBody joins the values of -d as curl does.
func (in *inputFlags) readBody() (err error) {
	if len(in.bodies) == 0 {
		return nil
	}
	t := &in.Template
	if t.Headers.Get("Content-Type") == "" {
		t.Headers.Set("Content-Type", formType)
	}
	if t.Method == "" {
		t.Method = http.MethodPost
	}
	parts := make([]string, len(in.bodies))
	for i, body := range in.bodies {
		if path, isFile := strings.CutPrefix(body, "@"); isFile {
			if body, err = readBodyFile(path, strings.HasPrefix(t.Headers.Get("Content-Type"), formType)); err != nil {
				return fmt.Errorf("-d @%s: %w", path, err)
			}
		}
		parts[i] = body
	}
	t.BodyBytes = []byte(strings.Join(parts, "&"))
	if len(t.BodyBytes) > task.MaxTaskBytes {
		return errLargeBody
	}
	return nil
}

var errLargeBody = fmt.Errorf("the body is larger than a task may be (%d KiB)", task.MaxTaskBytes>>10)

// readBodyFile reads a form as text, whose line ends and outer spaces are no part of it, and anything else byte for byte.
func readBodyFile(path string, form bool) (string, error) {
	var from io.Reader = os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		from = file
	}
	if form {
		from = transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	}
	data, err := io.ReadAll(io.LimitReader(from, task.MaxTaskBytes+1))
	switch {
	case len(data) > task.MaxTaskBytes:
		return "", errLargeBody
	case form:
		return strings.TrimSpace(withoutLineEnds.Replace(string(data))), err
	}
	return string(data), err
}
