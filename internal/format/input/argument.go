package input

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// sequenceVersion rises when the same input would give another sequence of tasks.
const sequenceVersion = 1

type argumentKind int

const (
	urlArgument argumentKind = iota
	fileArgument
	stdinArgument
)

type argument struct {
	kind   argumentKind
	text   string
	title  string
	number int
	// regular is set for a file that can be read twice. stamp then changes whenever the file does.
	regular bool
	stamp   string
}

// fileLike matches a name whose ending is both a top-level domain and a kind of file.
var fileLike = regexp.MustCompile(`(?i)^[^/:]*\.(zip|md|sh|py|tab|data|new|mov|test|local)$`)

func classify(text string, number int, stdin io.Reader) (argument, error) {
	arg := argument{text: text, number: number}
	if text == "-" {
		if stdin == nil {
			return arg, errors.New("there is no standard input to read")
		}
		arg.kind = stdinArgument
		if file, ok := stdin.(*os.File); ok {
			if info, err := file.Stat(); err == nil {
				arg.note(info)
			}
		}
		return arg, nil
	}
	if hasScheme(trimURL(text)) {
		return arg, nil
	}
	info, err := os.Stat(text)
	switch {
	case err == nil && info.IsDir():
		return arg, fmt.Errorf("%q is a folder: name the files in it", text)
	case err == nil:
		arg.kind = fileArgument
		arg.note(info)
		return arg, nil
	case isURL(text) && (!fileLike.MatchString(text) || strings.HasPrefix(text, "www.")) && !strings.HasPrefix(text, "/"):
		return arg, nil
	case errors.Is(err, fs.ErrNotExist):
		return arg, fmt.Errorf("%q: %w (if it is a URL, start it with https://)", withoutSecrets(text), errors.Unwrap(err))
	}
	return arg, err
}

func (a *argument) note(info fs.FileInfo) {
	if a.regular = info.Mode().IsRegular(); a.regular {
		a.stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
}

func (a argument) name() string {
	if a.kind == stdinArgument {
		return cmp.Or(a.title, "stdin")
	}
	return a.text
}

func (a argument) place(it item) string {
	if a.kind == urlArgument {
		return fmt.Sprintf("argument %d", a.number)
	}
	if it.inArray {
		return fmt.Sprintf("%s, entry %d", a.name(), it.line)
	}
	return fmt.Sprintf("%s:%d", a.name(), it.line)
}

func (a argument) open(options Options) (source, error) {
	if a.kind == urlArgument {
		return &single{item: item{raw: a.text, sitemap: options.Sitemap}}, nil
	}
	file, name := io.NopCloser(options.Stdin), options.StdinName
	if a.kind == fileArgument {
		var err error
		name = a.text
		if file, err = os.Open(a.text); err != nil {
			return nil, err
		}
	}
	s, err := openFile(file, name, options.Column)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", a.name(), err)
	}
	return s, nil
}

// single is the source for a URL on the command line.
type single struct {
	item  item
	taken bool
}

func (s *single) next() (item, error) {
	if s.taken {
		return item{}, io.EOF
	}
	s.taken = true
	return s.item, nil
}

func (s *single) close() {}

func fingerprint(arguments []argument, options Options) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %q %t %t\n", sequenceVersion, options.Column, options.Unique, options.Sitemap)
	if err := json.NewEncoder(hash).Encode(options.Template); err != nil {
		return "", err
	}
	for _, arg := range arguments {
		text := arg.text
		if arg.kind == fileArgument && arg.regular {
			var err error
			if text, err = filepath.Abs(text); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(hash, "%d %q %s\n", arg.kind, text, arg.stamp)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16]), nil
}
