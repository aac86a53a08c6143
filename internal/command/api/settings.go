package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
)

// Settings are site settings, with credentials redacted.
type Settings struct {
	YAML string `json:"yaml"`
}

// Change describes what a call has changed in the settings. It is empty if that is nothing.
type Change struct {
	Diff string `json:"diff"`
}

type applyInput struct {
	Raw
	DryRun bool `query:"dry_run" doc:"Only say what would change"`
}

type patternInput struct {
	Pattern string `path:"pattern" doc:"A host, a *.suffix, or defaults"`
}

func (s *server) settingsRoutes() {
	register(s, s.route("settings", http.MethodGet, "/v1/settings", "The stored site settings", mayRun), func(ctx context.Context, _ *struct{}) (*Answer[Settings], error) {
		layers, err := settings.Stored(ctx, s.Client)
		return answer(Settings{sites.Show(layers)}, err)
	})
	apply := s.route("apply-settings", http.MethodPost, "/v1/settings", "Store the entries that a settings file names", mayRun)
	apply.limit, apply.timeout = s.largeAdds, 0
	apply.RequestBody = &huma.RequestBody{Required: true, Content: content("application/yaml", &huma.Schema{Type: huma.TypeString})}
	register(s, apply, s.applySettings)
	register(s, s.route("site-settings", http.MethodGet, "/v1/settings/{pattern}", "All settings in effect for a host", mayRun), s.siteSettings)
	register(s, s.route("remove-settings", http.MethodDelete, "/v1/settings/{pattern}", "Remove an entry", mayRun), func(ctx context.Context, in *patternInput) (*Answer[Change], error) {
		pattern, err := sites.Pattern(in.Pattern)
		if err != nil {
			return nil, cli.Usage(err)
		}
		diff, err := settings.Remove(ctx, s.Client, []string{pattern})
		return answer(Change{diff}, err)
	})
}

func (s *server) applySettings(ctx context.Context, in *applyInput) (*Answer[Change], error) {
	body, err := readBody(in.Raw, sites.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	workers, err := s.Client.Workers(ctx)
	if err != nil {
		return nil, err
	}
	file, err := sites.Parse("body", body, settings.Known(workers, nil))
	if err != nil {
		return nil, cli.Usage(err)
	}
	diff, err := settings.Change(ctx, s.Client, file.Layers, in.DryRun)
	return answer(Change{diff}, err)
}

func (s *server) siteSettings(ctx context.Context, in *patternInput) (*Answer[Settings], error) {
	pattern, err := sites.Pattern(in.Pattern)
	if err != nil {
		return nil, cli.Usage(err)
	}
	layers, err := settings.Covering(ctx, s.Client, pattern, s.Sites)
	if err != nil {
		return nil, err
	}
	text, err := sites.NewTable(s.Defaults, layers, nil, nil).Show(pattern)
	return answer(Settings{text}, err)
}
