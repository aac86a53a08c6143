package task

import (
	"encoding/json"
	"net/textproto"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Redacted stands in for a secret value.
const Redacted = "[redacted]"

// Header maps header names to their values. Results use canonical names, such
// as Content-Type; tasks may use any letter case.
type Header map[string]Strings

// Values returns the values of a header, whatever the case of its name.
func (h Header) Values(name string) []string {
	if values, ok := h[name]; ok {
		return values
	}
	for key, values := range h {
		if strings.EqualFold(key, name) {
			return values
		}
	}
	return nil
}

// Get returns the first value of a header, or "".
func (h Header) Get(name string) string {
	if values := h.Values(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Set replaces a header, and makes the map if it is nil.
func (h *Header) Set(name string, values ...string) {
	if *h == nil {
		*h = Header{}
	}
	h.Del(name)
	(*h)[textproto.CanonicalMIMEHeaderKey(name)] = values
}

// Del removes a header, whatever the case of its name.
func (h Header) Del(name string) {
	for key := range h {
		if strings.EqualFold(key, name) {
			delete(h, key)
		}
	}
}

// Clone returns a copy, nil for nil.
func (h Header) Clone() Header {
	if h == nil {
		return nil
	}
	c := make(Header, len(h))
	for name, values := range h {
		c[name] = slices.Clone(values)
	}
	return c
}

// PublicHeader reports whether a request header is known to hold no credential.
// Only those follow a redirect to another origin, or show their value in a result.
func PublicHeader(name string) bool {
	switch textproto.CanonicalMIMEHeaderKey(name) {
	case "Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control", "Content-Language",
		"Content-Length", "Content-Type", "Dnt", "From", "If-Modified-Since", "If-None-Match", "Pragma", "Range",
		"Upgrade-Insecure-Requests", "User-Agent":
		return true
	}
	return false
}

// Strings is a list that may be written as a single string.
type Strings []string

// UnmarshalJSON accepts a string or a list of strings.
func (s *Strings) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '[' {
		return json.Unmarshal(data, (*[]string)(s))
	}
	if string(data) == "null" {
		return nil
	}
	*s = Strings{""}
	return json.Unmarshal(data, &(*s)[0])
}

// DecodeMsgpack accepts a string or a list of strings.
func (s *Strings) DecodeMsgpack(d *msgpack.Decoder) error {
	code, err := d.PeekCode()
	if err != nil {
		return err
	}
	count := 1
	if !msgpcode.IsString(code) && !msgpcode.IsBin(code) {
		if count, err = d.DecodeArrayLen(); err != nil {
			return err
		}
	}
	*s = make(Strings, max(count, 0))
	for i := 0; i < count && err == nil; i++ {
		(*s)[i], err = d.DecodeString()
	}
	return err
}
