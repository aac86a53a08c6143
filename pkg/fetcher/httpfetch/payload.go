package httpfetch

import (
	"bytes"
	"cmp"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const octetStream = "application/octet-stream"

// encodePayload returns a request's body and its default Content-Type, which is empty if there is no body.
func encodePayload(p *task.Payload) (body []byte, contentType string, err error) {
	switch {
	case p.Body != "":
		return []byte(p.Body), "text/plain; charset=utf-8", nil
	case len(p.BodyBytes) > 0:
		return p.BodyBytes, octetStream, nil
	case len(p.JSON) > 0:
		body, err = p.JSON.MarshalJSON()
		return body, "application/json", err
	case p.XML != "":
		return []byte(p.XML), "application/xml; charset=utf-8", nil
	case len(p.Form) > 0:
		return encodeForm(p.Form, p.FormCharset)
	case len(p.Multipart) > 0:
		return encodeMultipart(p.Multipart)
	}
	return nil, "", nil
}

// encodeForm writes a character that the charset lacks as &#N;, as a browser does.
func encodeForm(form task.Form, label string) ([]byte, string, error) {
	charset, err := htmlindex.Get(cmp.Or(label, "utf-8"))
	if err != nil {
		return nil, "", fmt.Errorf("unknown charset %.40q", label)
	}
	encoder := encoding.HTMLEscapeUnsupported(charset.NewEncoder())
	fields := url.Values{}
	for name, values := range form {
		for _, value := range values {
			key, keyErr := encoder.String(name)
			value, err := encoder.String(value)
			if err = cmp.Or(keyErr, err); err != nil {
				return nil, "", fmt.Errorf("form field %.40q: %w", name, err)
			}
			fields.Add(key, value)
		}
	}
	contentType := "application/x-www-form-urlencoded"
	if label != "" {
		name, _ := htmlindex.Name(charset)
		contentType += "; charset=" + name
	}
	return []byte(fields.Encode()), contentType, nil
}

var partNameEscaper = strings.NewReplacer("\r", "%0D", "\n", "%0A", `"`, "%22", `\`, `\\`)

func encodeMultipart(parts []task.Part) ([]byte, string, error) {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	for _, part := range parts {
		disposition, contentType := `form-data; name="`+partNameEscaper.Replace(part.Name)+`"`, part.ContentType
		if part.Filename != "" {
			disposition += `; filename="` + partNameEscaper.Replace(part.Filename) + `"`
			contentType = cmp.Or(contentType, octetStream)
		}
		header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if contentType != "" {
			header.Set("Content-Type", contentType)
		}
		if err := task.CheckHeader("content_type", contentType); err != nil {
			return nil, "", err
		}
		content, err := writer.CreatePart(header)
		if err == nil {
			_, err = content.Write(append([]byte(part.Text), part.Bytes...))
		}
		if err != nil {
			return nil, "", err
		}
	}
	err := writer.Close()
	return body.Bytes(), writer.FormDataContentType(), err
}
