package sandbox

import (
	"encoding/json"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/hooks"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/tree"
)

// call is a hooks.Call that knows the types of package tree.
type call struct{ hooks.Call }

type result = hooks.Result

func (c call) node(i int) tree.ID           { return tree.ID(c.Int(i)) }
func (c call) returnNode(id tree.ID) result { return c.ReturnInt(int32(id)) }

func (c call) returnNodes(ids []tree.ID) result { return hooks.ReturnInts(c.Call, ids) }

func (c call) returnBool(yes bool) result {
	if yes {
		return c.ReturnInt(1)
	}
	return result{}
}

// returnOptional gives 0 for a text that is absent.
func (c call) returnOptional(text string, present bool) result {
	if present {
		return c.ReturnText(text)
	}
	return result{}
}

func (c call) returnJSON(texts []string) result {
	encoded, _ := json.Marshal(append([]string{}, texts...)) // strings never fail
	return c.ReturnText(string(encoded))
}

// returnParsed notes where the parser has given up, which leaves the page for a browser.
func (w *window) returnParsed(c call, id tree.ID, err error) result {
	if err != nil {
		w.unparsed = err
	}
	return c.returnNode(id)
}

// registerTree offers the functions that dom/src/tree.js describes.
func (w *window) registerTree() {
	functions := map[string]hooks.Function{}
	for _, group := range []map[string]func(call) result{readers(w.tree), writers(w.tree), w.parsers(), w.collectors()} {
		for name, function := range group {
			functions[name] = func(c hooks.Call) result { return function(call{c}) }
		}
	}
	w.hooks.Define("host_tree", functions)
}

func readers(t *tree.Tree) map[string]func(call) result {
	return map[string]func(call) result{
		"document":       func(c call) result { return c.returnNode(t.Document()) },
		"kind":           func(c call) result { return c.ReturnText(t.Kind(c.node(0))) },
		"parent":         func(c call) result { return c.returnNode(t.Parent(c.node(0))) },
		"first":          func(c call) result { return c.returnNode(t.First(c.node(0), c.Bool(1))) },
		"last":           func(c call) result { return c.returnNode(t.Last(c.node(0), c.Bool(1))) },
		"next":           func(c call) result { return c.returnNode(t.Next(c.node(0), c.Bool(1))) },
		"previous":       func(c call) result { return c.returnNode(t.Previous(c.node(0), c.Bool(1))) },
		"children":       func(c call) result { return c.returnNodes(t.Children(c.node(0), c.Bool(1))) },
		"reached":        func(c call) result { return c.returnNodes(t.Reached(c.node(0))) },
		"content":        func(c call) result { return c.returnNode(t.Content(c.node(0))) },
		"root":           func(c call) result { return c.returnNode(t.Root(c.node(0), c.Bool(1))) },
		"text":           func(c call) result { return c.ReturnText(t.Text(c.node(0))) },
		"html":           func(c call) result { return c.ReturnText(t.HTML(c.node(0), c.Bool(1), c.Bool(2))) },
		"compare":        func(c call) result { return c.ReturnInt(int32(t.Compare(c.node(0), c.node(1)))) },
		"equal":          func(c call) result { return c.returnBool(t.Equal(c.node(0), c.node(1))) },
		"attribute":      func(c call) result { return c.returnOptional(t.Attribute(c.node(0), c.Text(1))) },
		"attributeNames": func(c call) result { return c.returnJSON(t.AttributeNames(c.node(0))) },
		"elementById":    func(c call) result { return c.returnNode(t.ElementByID(c.node(0), c.Text(1))) },
		"select": func(c call) result {
			found, err := t.Select(c.node(0), c.Text(1), c.Bool(2))
			if err != nil {
				return c.Throw("SyntaxError", err.Error())
			}
			return c.returnNodes(found)
		},
		"match": func(c call) result {
			found, err := t.Match(c.node(0), c.Text(1), c.Bool(2))
			if err != nil {
				return c.Throw("SyntaxError", err.Error())
			}
			return c.returnNode(found)
		},
	}
}

func writers(t *tree.Tree) map[string]func(call) result {
	do := func(change func(call)) func(call) result {
		return func(c call) result {
			change(c)
			return result{}
		}
	}
	return map[string]func(call) result{
		"create":          func(c call) result { return c.returnNode(t.Create(c.Text(0), c.Text(1))) },
		"clone":           func(c call) result { return c.returnNode(t.Clone(c.node(0), c.Bool(1))) },
		"refusal":         func(c call) result { return c.ReturnText(t.Refusal(c.node(0), c.node(1), c.node(2))) },
		"insert":          func(c call) result { return c.returnBool(t.Insert(c.node(0), c.node(1), c.node(2))) },
		"setAttribute":    func(c call) result { return c.returnOptional(t.SetAttribute(c.node(0), c.Text(1), c.Text(2))) },
		"removeAttribute": func(c call) result { return c.returnOptional(t.RemoveAttribute(c.node(0), c.Text(1))) },
		"takeJoined":      func(c call) result { return c.returnNodes(t.TakeJoined()) },
		"takeNewIds":      func(c call) result { return c.returnJSON(t.TakeNewIDs()) },
		"setData":         do(func(c call) { t.SetData(c.node(0), c.Text(1)) }),
		"remove":          do(func(c call) { t.Remove(c.node(0)) }),
		"empty":           do(func(c call) { t.Empty(c.node(0)) }),
		"attachShadow":    do(func(c call) { t.AttachShadow(c.node(0), c.node(1), c.Bool(2)) }),
		"markDefined":     do(func(c call) { t.MarkDefined(c.node(0)) }),
		"watch":           do(func(c call) { t.Watch(c.Text(0)) }),
	}
}

func (w *window) parsers() map[string]func(call) result {
	return map[string]func(call) result{
		"write":  func(c call) result { return c.ReturnInt(int32(w.tree.Write(c.Text(0)))) },
		"parsed": func(c call) result { return c.returnNodes(w.tree.Parsed()) },
		"parseOn": func(c call) result {
			script, err := w.tree.ParseOn(int(c.Int(0)))
			return w.returnParsed(c, script, err)
		},
		"parseFragment": func(c call) result {
			fragment, err := w.tree.ParseFragment(c.node(0), c.Text(1), c.Bool(2))
			return w.returnParsed(c, fragment, err)
		},
		"parseDocument": func(c call) result {
			document, err := w.tree.ParseDocument(c.Text(0))
			return w.returnParsed(c, document, err)
		},
	}
}

// collectors let the DOM free the nodes that the page has dropped, whose memory the engine does not see.
func (w *window) collectors() map[string]func(call) result {
	return map[string]func(call) result{
		"hasGrown": func(c call) result { return c.returnBool(w.tree.Growth() > w.page.MaxMemory/8) },
		"collectGarbage": func(call) result {
			w.hooks.CollectGarbage()
			return result{}
		},
		"keep": func(c call) result {
			marks := c.Text(0)
			w.tree.Keep(func(id tree.ID) bool { return int(id) < len(marks) && marks[id] == '1' })
			return result{}
		},
	}
}
