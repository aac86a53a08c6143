// Package embedded runs NATS and a worker inside the seeder. It opens no port.
package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	lockFile = "fetchpoint.lock"
	// storeFolder is where NATS puts its data in the folder that it is given.
	storeFolder = "jetstream"
)

// Server is an in-process NATS with its data in a folder.
type Server struct {
	*server.Server
	// Resumed is set if the folder held data already.
	Resumed bool
	dir     string
	lock    *flock.Flock
}

// Exists reports whether a folder holds an embedded server's data.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, storeFolder))
	return err == nil
}

// Start opens or makes a data folder. NATS does not lock it, so this does.
func Start(dir string) (*Server, error) {
	s := &Server{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err := s.acquire(); err != nil {
		return nil, err
	}
	s.Resumed = Exists(dir)
	var err error
	s.Server, err = server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir})
	if err == nil {
		s.Start()
		if !s.ready() {
			s.Shutdown()
			err = fmt.Errorf("cannot keep data in %s: is the disk full or read-only?", dir)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	return s, nil
}

func (s *Server) acquire() error {
	for tries := 0; ; tries++ {
		locked, err := false, os.MkdirAll(s.dir, 0o700)
		if err == nil {
			locked, err = s.lock.TryLock()
		}
		switch {
		case errors.Is(err, os.ErrNotExist) && tries < 5: // another seeder has just tidied the empty folder away
		case err != nil:
			return fmt.Errorf("cannot keep data in %s: %w; choose another folder with --data", s.dir, err)
		case !locked:
			return fmt.Errorf("another seeder is using %s", s.dir)
		default:
			return nil
		}
	}
}

func (s *Server) ready() bool { return s.JetStreamEnabled() && s.ReadyForConnections(10*time.Second) }

// Stop ends the server, and keeps its data.
func (s *Server) Stop() error {
	s.Shutdown()
	s.WaitForShutdown()
	return s.lock.Unlock()
}

// Discard ends the server, and removes its folder.
func (s *Server) Discard() error {
	s.Shutdown()
	s.WaitForShutdown()
	// Half a store must never be taken for an interrupted run.
	err := os.Rename(filepath.Join(s.dir, storeFolder), filepath.Join(s.dir, fmt.Sprint("discarded-", time.Now().UnixNano())))
	return errors.Join(err, s.lock.Unlock(), removeFolder(s.dir))
}
