package sites

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Show writes layers as a settings file, with credentials redacted.
func Show(layers map[string]Layer) string {
	file, hosts := strictyaml.Map(), strictyaml.Map()
	for _, pattern := range slices.Sorted(maps.Keys(layers)) {
		settings, err := layers[pattern].settings()
		if err != nil {
			settings = strictyaml.Text(unreadable(pattern, err).Error())
		}
		section := hosts
		if pattern == Defaults {
			section = file
		}
		section.Content = append(section.Content, strictyaml.Text(title(pattern)), presentable(settings))
	}
	if len(hosts.Content) > 0 {
		file.Content = append(file.Content, strictyaml.Text("sites"), hosts)
	}
	if len(file.Content) == 0 {
		return "# No settings are stored: every site has the built-in defaults.\n"
	}
	return string(encode(file))
}

// Show writes every setting in effect for a host, URL or pattern, with credentials
// redacted. It needs no secrets.
func (t *Table) Show(host string) (string, error) {
	if u, err := task.ParseURL(host); err == nil {
		host = u.Site()
	}
	pattern, err := Pattern(host)
	if err != nil {
		return "", err
	}
	e := t.find(pattern)
	if e.written == nil {
		return "", e.err
	}
	return string(encode(presentable(canonical(e.written, nil)))), nil
}

// Diff describes the change from one set of layers to another, with credentials redacted,
// and is empty if there is none. A pattern that after lacks counts as removed.
func Diff(before, after map[string]Layer) string {
	var out strings.Builder
	for _, pattern := range keysOfBoth(before, after) {
		old, had := before[pattern]
		current, has := after[pattern]
		if had == has && bytes.Equal(old, current) {
			continue
		}
		fmt.Fprintf(&out, "%s %s\n", mark(had, has), title(pattern))
		was, is := flatten(old), flatten(current)
		for _, path := range keysOfBoth(was, is) {
			from, had := was[path]
			to, has := is[path]
			switch {
			case from == to:
			case had && has:
				fmt.Fprintf(&out, "    ~ %s: %s -> %s\n", path, from.shown, to.shown)
			default:
				fmt.Fprintf(&out, "    %s %s: %s\n", mark(had, has), path, from.shown+to.shown)
			}
		}
	}
	return out.String()
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func mark(had, has bool) string {
	switch {
	case !had:
		return "+"
	case !has:
		return "-"
	}
	return "~"
}

// setting is one value on one line, as it is and as it may be printed.
type setting struct{ exact, shown string }

// flatten returns a layer's settings by dotted path; none if it is unreadable.
func flatten(layer Layer) map[string]setting {
	flat := map[string]setting{}
	var visit func(prefix string, exact, shown *yaml.Node)
	visit = func(prefix string, exact, shown *yaml.Node) {
		if exact.Kind != yaml.MappingNode {
			flat[prefix[1:]] = settingOf(exact, shown)
			return
		}
		for i := 1; i < len(exact.Content); i += 2 {
			visit(prefix+"."+exact.Content[i-1].Value, exact.Content[i], shown.Content[i])
		}
	}
	if settings, err := layer.settings(); err == nil {
		visit("", settings, strictyaml.MapText(settings, conceal))
	}
	return flat
}

// settingOf spares the encoder a value that was read without quotes, and has nothing concealed.
func settingOf(exact, shown *yaml.Node) setting {
	if exact.Kind == yaml.ScalarNode && exact.Style == 0 && exact.Value == shown.Value && !strings.Contains(exact.Value, "\n") {
		return setting{exact.Value, exact.Value}
	}
	return setting{oneLine(exact), oneLine(shown)}
}

func oneLine(node *yaml.Node) string {
	flow := *node
	flow.Style = yaml.FlowStyle
	if strings.Contains(node.Value, "\n") {
		flow.Style = yaml.DoubleQuotedStyle
	}
	return strings.TrimSpace(string(encode(&flow)))
}

// presentable redacts settings, and puts each list of plain values on one line.
func presentable(settings *yaml.Node) *yaml.Node {
	var compact func(node *yaml.Node)
	compact = func(node *yaml.Node) {
		if node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }) {
			node.Style = yaml.FlowStyle
		}
		for _, child := range node.Content {
			compact(child)
		}
	}
	shown := strictyaml.MapText(settings, conceal)
	compact(shown)
	return shown
}

var (
	authScheme    = regexp.MustCompile(`(?i)^(bearer|basic|token) `)
	onlyReference = regexp.MustCompile(`^` + reference.String() + `$`)
	urlUserinfo   = regexp.MustCompile(`(?s)(://).*@`)
	urlQuery      = regexp.MustCompile(`(?s)(://[^?]*\?).+`)
	// requestParts are the plugin options whose every value may be a credential.
	requestParts = []string{"headers", "form", "json", "xml", "body"}
)

// conceal returns the value at path as it may be printed. A bare reference gives nothing away.
func conceal(path []string, text string) string {
	if len(path) == 0 || text == "" || onlyReference.MatchString(authScheme.ReplaceAllString(text, "")) {
		return text
	}
	last, secret := path[len(path)-1], false
	switch path[0] {
	case "headers":
		secret = !task.PublicHeader(last)
	case "cookies":
		secret = true
	case "tls":
		secret = strings.Contains(text, "PRIVATE KEY") || last == "key"
	case "plugins":
		options := path[min(2, len(path)):]
		pattern := last == "body" && (path[1] == "ban" || path[1] == "login" && len(options) == 2 && options[0] == "logged_out")
		secret = !pattern && slices.ContainsFunc(options, func(key string) bool {
			return secretName.MatchString(key) || slices.Contains(requestParts, key)
		})
		text = urlQuery.ReplaceAllString(urlUserinfo.ReplaceAllString(text, "${1}"+task.Redacted+"@"), "${1}"+task.Redacted)
	case "proxy":
		text = urlUserinfo.ReplaceAllString(text, "${1}"+task.Redacted+"@")
	}
	if secret {
		return task.Redacted
	}
	return text
}
