package webdriver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const maxReplyBytes = 512 << 20

// commandError is an error as the protocol reports it.
type commandError struct {
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *commandError) Error() string {
	message, _, _ := strings.Cut(e.Message, "\n")
	return fmt.Sprintf("the WebDriver endpoint answered %q: %.300s", e.Code, message)
}

// none stands for the parameters, or the value, of a command that has none.
type none struct{}

// call sends one command, and returns the value of its reply.
func call[Value, Params any](ctx context.Context, g *grid, method, path string, params Params) (value Value, err error) {
	var body []byte
	if method == http.MethodPost {
		if body, err = json.Marshal(params); err != nil {
			return value, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, g.endpoint.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return value, err
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	response, err := g.client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold an access key
		}
		return value, fmt.Errorf("the WebDriver endpoint did not answer: %w", err)
	}
	defer response.Body.Close()

	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode != http.StatusOK {
		var failure struct{ Value commandError }
		if decoder.Decode(&failure) != nil || failure.Value.Code == "" {
			return value, fmt.Errorf("the WebDriver endpoint answered with status %d", response.StatusCode)
		}
		return value, &failure.Value
	}
	var reply struct{ Value Value }
	if err := decoder.Decode(&reply); err != nil {
		return value, fmt.Errorf("the WebDriver endpoint's answer cannot be read: %w", err)
	}
	return reply.Value, nil
}

type newSessionParams struct {
	Capabilities struct {
		AlwaysMatch capabilities `json:"alwaysMatch"`
	} `json:"capabilities"`
}

type capabilities struct {
	BrowserName             string         `json:"browserName"`
	AcceptInsecureCerts     bool           `json:"acceptInsecureCerts"`
	PageLoadStrategy        string         `json:"pageLoadStrategy"`
	UnhandledPromptBehavior string         `json:"unhandledPromptBehavior"`
	Timeouts                map[string]int `json:"timeouts"`
	Chrome                  struct {
		Args            []string    `json:"args"`
		ExcludeSwitches []string    `json:"excludeSwitches"`
		Prefs           preferences `json:"prefs"`
	} `json:"goog:chromeOptions"`
	Logging map[string]string `json:"goog:loggingPrefs"`
}

// preferences are kept in the browser's profile, which other users cannot read.
type preferences struct {
	DownloadRestrictions int `json:"download_restrictions"`
	Proxy                struct {
		Mode   string `json:"mode"`
		Server string `json:"server"`
		Bypass string `json:"bypass_list"`
	} `json:"proxy"`
}

type navigateParams struct {
	URL string `json:"url"`
}

type executeParams struct {
	Script string `json:"script"`
	Args   []none `json:"args"`
}

type logParams struct {
	Type string `json:"type"`
}

type logEntry struct{ Source, Message string }

type cookie struct {
	Name, Value, Path, Domain string
	Secure, HTTPOnly          bool
	Expiry                    float64
}
