package sites

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
)

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// mistakes are the usual reasons why a line of these files is not YAML.
var mistakes = []struct {
	line   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "indent with spaces, not tabs"},
	{regexp.MustCompile("(?m)^```"), "remove the ``` lines that came with the copied text"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*\x{a0}`), "the line has a no-break space, as text from a web page may: type a plain one"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*(^|[ \[,])\*[./]`), `put quotes around text that starts with *, as in "*.example.com"`},
	{regexp.MustCompile(`(?m)^[^#"'\n]*[^$\n][{\[][^"'\n]*\$\{`), "inside { } or [ ], put quotes around a value that holds ${…}"},
}

func explainSyntax(err error, text []byte) error {
	parts := syntaxError.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	fault := &strictyaml.Error{Line: 1, Message: "not valid YAML: " + parts[2]}
	_, _ = fmt.Sscan(parts[1], &fault.Line) // the library leaves out line 1
	if strings.HasPrefix(parts[2], "unknown anchor") {
		// The library quotes the name, which may be the rest of a password.
		name := strings.Split(parts[2], "'")[1]
		fault.Line = lineAt(text, max(bytes.Index(text, []byte("*"+name)), 0))
		fault.Message = "an alias has no anchor; a value that starts with * needs quotes"
		return fault
	}
	if strings.Contains(parts[2], "UTF-8") || strings.Contains(parts[2], "control characters") {
		return errors.New("the file is not UTF-8 text: save it as UTF-8")
	}
	for _, mistake := range mistakes {
		if at := mistake.line.FindIndex(text); at != nil && lineAt(text, at[0]) <= fault.Line+1 {
			return &strictyaml.Error{Line: lineAt(text, at[0]), Message: "not valid YAML: " + mistake.advice}
		}
	}
	return fault
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
