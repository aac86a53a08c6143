// Package form reads a page's forms, to send what a browser would.
package form

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Form is one form, as it stands before anybody types in it.
type Form struct {
	// Action is where it goes, and is zero if that is no http or https URL.
	Action task.URL
	// Charset is the first of its accept-charset, or "".
	Charset   string
	Multipart bool
	// Values are what pressing Enter would send.
	Values task.Form
	// Names are those of all its controls, and Passwords those of its password fields.
	Names, Passwords []string

	id, action string
	hasButton  bool
}

// control is an input, button, select or textarea.
type control struct {
	html.Token
	// owner is the form that it stands in.
	owner   *Form
	text    string
	options []option
}

type option struct {
	html.Token
	text string
}

func attribute(t *html.Token, name string) (value string, present bool) {
	if i := slices.IndexFunc(t.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return t.Attr[i].Val, true
	}
	return "", false
}

func value(t *html.Token, name string) string {
	value, _ := attribute(t, name)
	return value
}

func has(t *html.Token, name string) bool {
	_, present := attribute(t, name)
	return present
}

// Read returns the forms of a page at a URL. Controls outside any form make one more, at the end, as a script may send them.
func Read(page io.Reader, at task.URL) ([]*Form, error) {
	p := parser{loose: &Form{Values: task.Form{}}}
	tokens := html.NewTokenizer(page)
	for tokens.Next() != html.ErrorToken {
		p.take(tokens.Token())
	}
	if err := tokens.Err(); err != io.EOF { //nolint:errorlint // the tokenizer returns it as it is
		return nil, err
	}
	byID := map[string]*Form{}
	for _, f := range slices.Backward(p.forms) {
		byID[f.id] = f
	}
	for _, c := range p.controls {
		if id := value(&c.Token, "form"); id != "" {
			c.owner = byID[id]
		}
		cmp.Or(c.owner, p.loose).add(c)
	}
	base, err := at.Resolve(p.base)
	if err != nil {
		base = at
	}
	for _, f := range p.forms {
		f.Action = at
		if f.action != "" {
			f.Action, _ = base.Resolve(f.action) // zero if it is no URL
		}
	}
	return append(p.forms, p.loose), nil
}

// parser goes by tags and not by the tree, as a browser does: a form that opens between a table's rows still owns their fields.
type parser struct {
	forms       []*Form
	open, loose *Form
	controls    []*control
	base        string
	// text is where the next text goes, or nil.
	text *string
}

func (p *parser) take(t html.Token) {
	if t.Type == html.TextToken && p.text != nil {
		*p.text += t.Data
	}
	p.text = nil
	if t.Type == html.EndTagToken && t.DataAtom == atom.Form {
		p.open = nil
	}
	if t.Type != html.StartTagToken && t.Type != html.SelfClosingTagToken {
		return
	}
	switch t.DataAtom {
	case atom.Base:
		p.base = cmp.Or(p.base, value(&t, "href"))
	case atom.Form:
		charset, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(value(&t, "accept-charset")), ",", " "), " ")
		p.open = &Form{
			Values: task.Form{}, Charset: charset, Multipart: strings.EqualFold(value(&t, "enctype"), "multipart/form-data"),
			id: value(&t, "id"), action: strings.TrimSpace(value(&t, "action")),
		}
		p.forms = append(p.forms, p.open)
	case atom.Input, atom.Button, atom.Select, atom.Textarea:
		c := &control{Token: t, owner: p.open}
		p.controls, p.text = append(p.controls, c), &c.text
	case atom.Option:
		if len(p.controls) > 0 {
			c := p.controls[len(p.controls)-1]
			c.options = append(c.options, option{Token: t})
			p.text = &c.options[len(c.options)-1].text
		}
	}
}

func (f *Form) add(c *control) {
	name, kind := value(&c.Token, "name"), strings.ToLower(value(&c.Token, "type"))
	if c.DataAtom == atom.Button {
		kind = cmp.Or(kind, "submit")
	}
	if has(&c.Token, "disabled") {
		return
	}
	values := c.values(kind)
	if kind == "submit" || kind == "image" {
		if f.hasButton {
			values = nil
		} else {
			f.hasButton, f.action = true, cmp.Or(value(&c.Token, "formaction"), f.action)
		}
	}
	if name == "" {
		return
	}
	f.Names = append(f.Names, name)
	switch {
	case kind == "password":
		f.Passwords = append(f.Passwords, name)
	case kind == "image" && values != nil:
		f.Values[name+".x"], f.Values[name+".y"] = task.Strings{"0"}, task.Strings{"0"}
		return
	case kind == "radio" && values != nil:
		delete(f.Values, name)
	}
	if values != nil {
		f.Values[name] = append(f.Values[name], values...)
	}
}

// values returns what a control sends, or nil.
func (c *control) values(kind string) []string {
	given, present := attribute(&c.Token, "value")
	switch {
	case c.DataAtom == atom.Textarea:
		return []string{strings.ReplaceAll(strings.TrimPrefix(c.text, "\n"), "\n", "\r\n")}
	case c.DataAtom == atom.Select:
		return c.selected()
	case kind == "button", kind == "reset", kind == "file":
		return nil
	case kind != "checkbox" && kind != "radio":
	case !has(&c.Token, "checked"):
		return nil
	case !present:
		given = "on"
	}
	return []string{given}
}

func (c *control) selected() (values []string) {
	multiple := has(&c.Token, "multiple")
	for _, o := range c.options {
		given, present := attribute(&o.Token, "value")
		if !present {
			given = strings.Join(strings.Fields(o.text), " ")
		}
		switch selected := has(&o.Token, "selected"); {
		case has(&o.Token, "disabled"):
		case selected && multiple:
			values = append(values, given)
		case selected, values == nil && !multiple:
			values = []string{given}
		}
	}
	return values
}

// Login picks the form that fields of these names, sent to a URL, are most likely meant for. It may return nil.
func Login(forms []*Form, to task.URL, fields task.Form) (best *Form) {
	bestScore := 0
	for _, f := range forms {
		score := 0
		for name := range fields {
			if slices.Contains(f.Names, name) {
				score += 8
			}
		}
		if f.Action.SameOrigin(to) && f.Action.Path() == to.Path() {
			score += 12
		}
		switch {
		case len(f.Passwords) == 1: // a form to sign up asks for it twice
			score += 6
		case len(f.Passwords) > 1:
			score += 3
		case len(f.Values) > 0:
			score++
		}
		if score > bestScore {
			best, bestScore = f, score
		}
	}
	return best
}

// AsksFor reports whether a form asks for the password among some fields, and for another of them if there is one.
func (f *Form) AsksFor(fields task.Form) bool {
	if len(f.Passwords) != 1 || fields[f.Passwords[0]] == nil {
		return false
	}
	known := 0
	for name := range fields {
		if slices.Contains(f.Names, name) {
			known++
		}
	}
	return known >= min(len(fields), 2)
}
