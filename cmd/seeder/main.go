// Browsers accept certificates with a negative serial number, and some sites have one.
//go:debug x509negativeserial=1

// Command seeder queues tasks, reads their results and controls jobs. It can also fetch by itself.
package main

import (
	"os"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/seeder"
)

func main() { os.Exit(cli.Run(seeder.Command())) }
