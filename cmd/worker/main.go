// Browsers accept certificates with a negative serial number, and some sites have one.
//go:debug x509negativeserial=1

// Command worker fetches a fleet's tasks.
package main

import (
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

func main() { workercmd.Main(worker.Config{}) }
