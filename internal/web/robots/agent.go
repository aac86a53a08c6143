package robots

import (
	"regexp"
	"slices"
	"strings"
)

// crawler is who the rules are read for. Its names are in lower case.
type crawler struct {
	// name is the product token of RFC 9309.
	name string
	// products are all the names that have a version in the User-Agent header.
	products []string
}

func newCrawler(userAgent string) crawler {
	userAgent = strings.ToLower(userAgent)
	c := crawler{name: productName(userAgent)}
	for word := range strings.FieldsFuncSeq(userAgent, func(r rune) bool { return r != '/' && endsName(r) }) {
		name, version, _ := strings.Cut(word, "/")
		if name != "" && version != "" && digit(version[0]) {
			c.products = append(c.products, name)
		}
	}
	return c
}

// addressees says whom a user-agent line is for.
type addressees struct {
	everyone bool
	// named is set when the line surely names the crawler, and resembled when it only may.
	named, resembled bool
}

// read takes the value of a user-agent line: a name, a whole User-Agent header, or a list of either.
func (c crawler) read(value string) (a addressees) {
	value = strings.ToLower(value)
	items := []string{value}
	if !strings.Contains(value, "(") {
		items = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ';' || r == '|' })
	}
	for _, item := range items {
		item = strings.Trim(trim(item), quotes+"[]<>")
		firstWord := item[:strings.IndexFunc(item+" ", blank)]
		switch {
		case firstWord == "*":
			a.everyone = true
		case c.name != "" && productName(item) == c.name:
			a.named = true
		case strings.Contains(firstWord, "*") && hasWord(firstWord):
			budget := maxScan
			a.resembled = a.resembled || matches(firstWord+"$", c.name, &budget)
		}
		a.resembled = a.resembled || slices.Contains(c.products, productName(item)) || c.name != "" && strictToken(item) == c.name
	}
	for word := range strings.FieldsFuncSeq(value, endsName) {
		a.resembled = a.resembled || word == c.name || extends(word, c.name) || extends(c.name, word)
	}
	return a
}

// productName finds "examplebot" in "examplebot/1.0" and in "mozilla/5.0 (compatible; examplebot/1.0)".
func productName(userAgent string) string {
	if _, product, found := strings.Cut(userAgent, "compatible;"); found {
		userAgent = product
	}
	userAgent = trim(userAgent)
	return strings.TrimRight(userAgent[:strings.IndexFunc(userAgent+"/", endsName)], ".")
}

// strictToken is the name that RFC 9309 and Google read in a user-agent line: "shop" in "shop24bot".
func strictToken(value string) string {
	end := 0
	for end < len(value) && (letter(value[end]) || value[end] == '-' || value[end] == '_') {
		end++
	}
	return value[:end]
}

// endsName lets a name have digits and dots, as real ones do, though RFC 9309 allows only letters, - and _.
func endsName(r rune) bool { return blank(r) || strings.ContainsRune("/()[]<>;,|*+:"+quotes, r) }

var nameSuffix = regexp.MustCompile(`^([-_.]?v?\d[\d.]*|\.[a-z]+)$`)

// extends reports whether long is name with a version or a domain's ending, as in "bot2", "bot-1.0" or "bot.com".
func extends(long, name string) bool {
	suffix, found := strings.CutPrefix(long, name)
	if !found || name == "" || suffix == "" {
		return false
	}
	return nameSuffix.MatchString(suffix) && (!digit(name[len(name)-1]) || !digit(suffix[0]))
}
