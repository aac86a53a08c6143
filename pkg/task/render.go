package task

import (
	"errors"
	"fmt"
)

// Render is what a task asks of a downloader that renders its page. Each part that is set replaces the site's.
type Render struct {
	// Selector must match before the page counts as rendered.
	Selector string   `json:"selector,omitempty" msgpack:"selector,omitempty"`
	Actions  []Action `json:"actions,omitempty" msgpack:"actions,omitempty"`
}

// Action is one step that a browser takes on a page. It has one of Click, Scroll, Type and Wait.
type Action struct {
	// Click, Scroll, Into and Wait are CSS selectors.
	Click string `json:"click,omitempty" msgpack:"click,omitempty" yaml:"click"`
	// Scroll goes to an element's end, again and again until nothing more loads. "html" is the page.
	Scroll string `json:"scroll,omitempty" msgpack:"scroll,omitempty" yaml:"scroll"`
	// Type is text for the element Into. A line break at its end presses Enter.
	Type string `json:"type,omitempty" msgpack:"type,omitempty" yaml:"type"`
	Into string `json:"into,omitempty" msgpack:"into,omitempty" yaml:"into"`
	Wait string `json:"wait,omitempty" msgpack:"wait,omitempty" yaml:"wait"`

	// UntilGone repeats a click for as long as there is such an element.
	UntilGone bool `json:"until_gone,omitempty" msgpack:"until_gone,omitempty" yaml:"until_gone"`
	// Max bounds the rounds of UntilGone or Scroll; zero means DefaultActionRounds.
	Max int `json:"max,omitempty" msgpack:"max,omitempty" yaml:"max"`
	// Optional skips the step if its element does not appear.
	Optional bool `json:"optional,omitempty" msgpack:"optional,omitempty" yaml:"optional"`
}

// The limits of actions.
const (
	MaxActions          = 20
	DefaultActionRounds = 50
	MaxActionRounds     = 1000
)

// Selector returns that of the element which the step acts on.
func (a Action) Selector() string { return a.Click + a.Scroll + a.Into + a.Wait }

// Repeats reports whether the step has rounds.
func (a Action) Repeats() bool { return a.UntilGone || a.Scroll != "" }

// CheckActions refuses a list that is too long, or has a step that makes no sense.
func CheckActions(actions []Action) error {
	if len(actions) > MaxActions {
		return fmt.Errorf("there are %d actions, and at most %d are allowed", len(actions), MaxActions)
	}
	for i, a := range actions {
		if err := a.check(); err != nil {
			return fmt.Errorf("action %d %w", i+1, err)
		}
	}
	return nil
}

func (a Action) check() error {
	verbs := 0
	for _, argument := range [...]string{a.Click, a.Scroll, a.Type, a.Wait} {
		if argument != "" {
			verbs++
		}
	}
	switch {
	case verbs != 1:
		return errors.New("needs exactly one of click, scroll, type and wait")
	case (a.Type == "") != (a.Into == ""):
		return errors.New("needs type and into together")
	case a.UntilGone && a.Click == "":
		return errors.New("has until_gone, which goes with click")
	case a.Max != 0 && !a.Repeats():
		return errors.New("has max, which goes with until_gone or scroll")
	case a.Max < 0 || a.Max > MaxActionRounds:
		return fmt.Errorf("has a max outside 1 to %d", MaxActionRounds)
	}
	return nil
}

func (r *Render) check() error {
	if r == nil {
		return nil
	}
	return CheckActions(r.Actions)
}
