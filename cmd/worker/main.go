// Command worker fetches a fleet's tasks.
package main

import (
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

func main() { workercmd.Main(worker.Config{}) }
