// Package sandbox is the child process of the script downloader: a QuickJS engine, the
// DOM bundle, and the few functions through which a page reaches its parent.
package sandbox

import (
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Serve renders the pages that arrive on standard input. It exits the process when that closes.
func Serve() {
	// Signals sent to the whole process group are left to the parent.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	parent := &parent{orders: readOrders(os.Stdin), reports: gob.NewEncoder(os.Stdout)}
	compiler, err := newCompiler()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(Greeting)
	for order := range parent.orders {
		if order.Page != nil { // anything else is a late answer to the previous page
			renderPage(order.Page, parent, compiler)
		}
	}
}

type parent struct {
	orders  <-chan Order
	reports *gob.Encoder
}

func (p *parent) tell(report Report) {
	if p.reports.Encode(report) != nil {
		os.Exit(0)
	}
}

// readOrders queues without limit, so that it sees the parent die even while a script runs forever.
func readOrders(input io.Reader) <-chan Order {
	read, orders := make(chan Order), make(chan Order)
	go func() {
		for decoder := gob.NewDecoder(input); ; {
			var order Order
			if decoder.Decode(&order) != nil {
				os.Exit(0)
			}
			read <- order
		}
	}()
	go func() {
		var queue []Order
		for {
			if len(queue) == 0 {
				queue = []Order{<-read}
			}
			select {
			case order := <-read:
				queue = append(queue, order)
			case orders <- queue[0]:
				queue[0], queue = Order{}, queue[1:]
			}
		}
	}()
	return orders
}
