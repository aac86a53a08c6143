package sandbox

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// minLiteral is the size from which reading a literal as JSON repays looking for one.
const minLiteral = 64 << 10

// beforeLiteral matches the start of a script such as "Search.setIndex({" or "var state = [".
// It has no room for a comment or a string, so the bracket does open an expression.
var beforeLiteral = regexp.MustCompile(`^\s*(?:(?:var|let|const)\s+)?[\w$.]+\s*[=(]\s*[{[]`)

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`)

// withParsedLiteral has a script that starts with much data read it as JSON. The compiler scans a literal once
// more for each level of nesting, as it could be a pattern, and so takes several times as long.
func withParsedLiteral(source string) string {
	if len(source) < minLiteral {
		return source
	}
	start := len(beforeLiteral.FindString(source)) - 1
	var value json.RawMessage
	if start < 0 || json.NewDecoder(strings.NewReader(source[start:])).Decode(&value) != nil {
		return source
	}
	literal, rest := source[start:start+len(value)], source[start+len(value):]
	if len(literal) < minLiteral || maySetPrototype(literal) {
		return source
	}
	return source[:start] + "__parseJSON('" + quoteEscaper.Replace(literal) + "')" + rest
}

// maySetPrototype looks for the key __proto__, or an escape that could spell it. To JSON that is a key like any other.
func maySetPrototype(literal string) bool {
	return slices.ContainsFunc([]string{"__proto__", `\u005f`, `\u005F`, `\u006f`, `\u006F`, `\u0070`, `\u0072`, `\u0074`},
		func(part string) bool { return strings.Contains(literal, part) })
}
