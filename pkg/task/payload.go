package task

// Payload is a request's body. At most one of Body, BodyBytes, JSON, XML, Form and Multipart is set.
type Payload struct {
	Body      string `json:"body,omitempty" msgpack:"body,omitempty"`
	BodyBytes []byte `json:"body_base64,omitempty" msgpack:"body_bytes,omitempty"`
	JSON      Value  `json:"json,omitempty" msgpack:"json,omitempty"`
	XML       string `json:"xml,omitempty" msgpack:"xml,omitempty"`
	Form      Form   `json:"form,omitempty" msgpack:"form,omitempty"`
	// FormCharset is the charset that Form is percent-encoded in; UTF-8 by default.
	FormCharset string `json:"form_charset,omitempty" msgpack:"form_charset,omitempty"`
	Multipart   []Part `json:"multipart,omitempty" msgpack:"multipart,omitempty"`
}

// Form maps field names to their values.
type Form map[string]Strings

// Part is one field or file of a multipart body. Its content is Text or Bytes.
type Part struct {
	Name        string `json:"name" msgpack:"name"`
	Filename    string `json:"filename,omitempty" msgpack:"filename,omitempty"`
	ContentType string `json:"content_type,omitempty" msgpack:"content_type,omitempty"`
	Text        string `json:"text,omitempty" msgpack:"text,omitempty"`
	Bytes       []byte `json:"base64,omitempty" msgpack:"bytes,omitempty"`
}

// HasPayload reports whether there is a body to send.
func (p *Payload) HasPayload() bool { return p.forms() > 0 }

func (p *Payload) forms() (count int) {
	for _, size := range [...]int{len(p.Body), len(p.BodyBytes), len(p.JSON), len(p.XML), len(p.Form), len(p.Multipart)} {
		count += min(size, 1)
	}
	return count
}
