package scheduler

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

func addCertificates(to *tls.Config, config RedisConfig) error {
	if to == nil {
		if config.CA != "" || config.Cert != "" {
			return errors.New("certificates for Redis need a rediss:// URL")
		}
		return nil
	}
	if config.CA != "" {
		pem, err := os.ReadFile(config.CA)
		if err != nil {
			return err
		}
		if to.RootCAs = x509.NewCertPool(); !to.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", config.CA)
		}
	}
	if config.Cert != "" {
		pair, err := tls.LoadX509KeyPair(config.Cert, config.Key)
		if err != nil {
			return fmt.Errorf("the client certificate for Redis: %w", err)
		}
		to.Certificates = []tls.Certificate{pair}
	}
	return nil
}
