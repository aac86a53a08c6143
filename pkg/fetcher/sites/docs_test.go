package sites_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestReferenceHasEverySettingAndItsDefault(t *testing.T) {
	reference := readDoc(t, "settings.md")
	shown, _ := sites.NewTable(fetcher.DefaultSettings(), nil, nil, nil).Show("any.example")
	var all yaml.Node
	if err := yaml.Unmarshal([]byte(shown), &all); err != nil {
		t.Fatal(err)
	}
	var visit func(path string, node *yaml.Node)
	visit = func(path string, node *yaml.Node) {
		for key, value := range strictyaml.Pairs(node) {
			if value.Kind == yaml.MappingNode && len(value.Content) > 0 {
				visit(key.Value+".", value)
				continue
			}
			written, _ := yaml.Marshal(value)
			if value.Value != "" {
				written = []byte(value.Value)
			}
			if row := "| `" + path + key.Value + "` | `" + strings.TrimSpace(string(written)) + "` |"; !strings.Contains(reference, row) {
				t.Errorf("no row starts with %s", row)
			}
		}
	}
	visit("", all.Content[0])
}

func TestDocumentedFilesParse(t *testing.T) {
	for _, name := range []string{"settings.md", "plugins.md"} {
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, name), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no example", name)
		}
		for _, block := range blocks {
			parse(t, block[1])
		}
	}
}
