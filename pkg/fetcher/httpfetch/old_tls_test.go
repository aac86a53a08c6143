//go:debug x509negativeserial=1

package httpfetch

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestRSAKeyExchangeIsTheLastChoice(t *testing.T) {
	const rsa, ecdhe = tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
	for _, suites := range [][]uint16{{rsa}, {tls.TLS_RSA_WITH_AES_256_CBC_SHA}, {ecdhe, rsa}} {
		c, o := newClient(t), newOrigin(t, hello)
		o.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: suites}
		equal(t, "text", c.text(o.startTLS(c).URL), "hello")
		equal(t, "suite", o.last.Load().TLS.CipherSuite, suites[0])
	}
}

func TestANegativeSerialNumber(t *testing.T) {
	c := newClient(t)
	leaf := certificateFor("a.test")
	leaf.SerialNumber.SetBytes([]byte("serial"))
	config := newAuthority(c).issue(leaf)
	der := config.Certificates[0].Certificate[0]
	der[bytes.Index(der, []byte("serial"))] |= 0x80 // Go makes no such certificate, and this spoils the signature
	c.TLS.SkipVerify = true
	url := c.serveTLS(config, false, hello).as("a.test")
	equal(t, "text", c.text(url), "hello")
}

// Go's own server cannot renegotiate.
func TestRenegotiation(t *testing.T) {
	if version, err := exec.Command("openssl", "version").Output(); err != nil || !bytes.HasPrefix(version, []byte("OpenSSL")) {
		t.Skip("needs OpenSSL")
	}
	c := newClient(t)
	own := newAuthority(c).issue(certificateFor("a.test")).Certificates[0]
	file := filepath.Join(t.TempDir(), "server.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(own.PrivateKey))})
	for _, der := range own.Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	equal(t, "writing", os.WriteFile(file, text, 0o600), nil)

	server := exec.CommandContext(t.Context(), "openssl", "s_server", "-accept", "127.0.0.1:0", "-tls1_2", "-state", "-cert", file, "-cert_chain", file)
	typed, printed := must(server.StdinPipe()), must(server.StdoutPipe())
	server.Stderr = server.Stdout
	equal(t, "starting", server.Start(), nil)
	lines := bufio.NewScanner(printed)
	await := func(part string) (rest string) {
		for lines.Scan() {
			if _, rest, found := strings.Cut(lines.Text(), part); found {
				return rest
			}
		}
		return ""
	}
	port := await("ACCEPT 127.0.0.1:")
	done := make(chan struct{})
	go func() {
		defer close(done)
		await("GET /")
		send(typed, "r\n")
		await("write finished")
		send(typed, ok200+"Content-Length: 5\r\n\r\nhello")
		_, _ = io.Copy(io.Discard, printed)
	}()
	t.Cleanup(func() {
		<-done
		_ = server.Wait() // it was killed
	})
	equal(t, "text", must(c.result(&task.Task{URL: "https://a.test:" + port}).Page.Text()), "hello")
}
