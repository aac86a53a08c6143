package plugins

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The names of the built-in points.
const (
	Download = "download"
	Login    = "login"
	Ban      = "ban"
	Remote   = "remote"
)

// Registry holds the points that site settings may name. It is safe for concurrent use.
type Registry struct {
	mu        sync.RWMutex
	factories map[string]Factory
}

// NewRegistry returns a registry with the built-in points.
func NewRegistry() *Registry {
	return &Registry{factories: map[string]Factory{Download: newDownload, Login: newLogin, Ban: newBan, Remote: newRemote}}
}

// Register adds a point, and refuses a name that is taken.
func (r *Registry) Register(name string, factory Factory) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !task.ValidName(name):
		return fmt.Errorf("plugin name %.80q is not %s", name, task.NameRule)
	case factory == nil:
		return fmt.Errorf("plugin %s has no factory", name)
	case r.factories[name] != nil:
		return fmt.Errorf("a plugin named %s is already registered", name)
	}
	r.factories[name] = factory
	return nil
}

// Names lists the registered points in alphabetical order.
func (r *Registry) Names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.factories))
}

// Check sets a point up for a site with no name and default settings, and closes it again.
func (r *Registry) Check(name string, options fetcher.Options) error {
	point, err := r.open(fetcher.Site{Settings: new(fetcher.DefaultSettings())}, fetcher.Plugin{Name: name, Options: options})
	if err != nil {
		return err
	}
	return closePoint(point)
}

// Build sets up a site's chain. Its error is a *task.Error of kind settings.
func (r *Registry) Build(site fetcher.Site) (*Chain, error) {
	chain := new(Chain)
	if listed := site.Settings.Plugins; len(listed) == 0 || len(listed) == 1 && listed[0] == (fetcher.Plugin{Name: Download}) {
		chain.steps = downloadOnly
		return chain, nil
	}
	for _, plugin := range site.Settings.Plugins {
		point, err := r.open(site, plugin)
		if err != nil {
			chain.Close()
			return nil, unsent(task.KindSettings, "plugin %s: %v", plugin.Name, err)
		}
		chain.steps = append(chain.steps, step{plugin.Name, point})
	}
	if err := wrapDownload(chain.steps); err != nil {
		chain.Close()
		return nil, unsent(task.KindSettings, "%v", err)
	}
	return chain, nil
}

func (r *Registry) open(site fetcher.Site, plugin fetcher.Plugin) (point FetchPoint, err error) {
	r.mu.RLock()
	factory := r.factories[plugin.Name]
	r.mu.RUnlock()
	if factory == nil {
		return nil, strictyaml.Unknown("plugin", plugin.Name, r.Names())
	}
	defer catch(&err)
	if point, err = factory(site, plugin.Options); err == nil && point == nil {
		err = errors.New("its factory returned no point")
	}
	return point, err
}

// unsent makes the error of a task whose own request has not been made.
func unsent(kind task.Kind, format string, args ...any) *task.Error {
	cause := task.Errorf(kind, format, args...)
	cause.Unsent = true
	return cause
}
